"""Seeded random expressions have the value and the type that they have in Spark, or are refused.

SILT_FIRST_SEED and SILT_SEEDS choose the seeds. SILT_SPARK_OUTCOMES names a folder that keeps
Spark's side, so that comparing again does not start Spark.
"""

import json
import math
import re
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
import silt
from silt.exceptions import DeltaError

from spark.expression_outcomes import query_of, story_of
from spark.judge import NEEDS_SPARK
from spark.outcomes import SEEDS
from spark.random_expressions import ROWS

pytestmark = NEEDS_SPARK

MOST_REFUSED = 0.02


# Those that docs/sql-language.md lists.
DIFFERENCES = {
    "Spark takes a NULL for 0": (
        r"(?:levenshtein|round|ceil|floor|element_at)\(.*int\(NULL\)\)|\[int\(NULL\)\]"
    ),
    "Spark overflows": r"pmod\(.*(-2147483648|c_int)",
    "Spark keeps 34 digits": r"(negative|abs)\(.*(c_wide|\d{20}\.)",
    "Java splits a character": r"(split|regexp_\w+)\(.*, '(|b\*)'",
    "the last digit of a number in text": (
        r"\((cbrt|hypot|a?(sin|cos|tan)h?|exp\w*|log\w*|ln|pow|cot|sec|csc)\("
    ),
}


def agree(ours, theirs):
    """Java's and C's logarithms and the like differ in the last digits."""
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-13)
    if isinstance(ours, list | tuple) and isinstance(theirs, list | tuple):
        return len(ours) == len(theirs) and all(map(agree, ours, theirs))
    return ours == theirs


def parsed(text):
    is_exact = "decimal" in text.split('"value"')[0]
    rows = json.loads(text, parse_float=Decimal if is_exact else float, object_pairs_hook=list)
    return sorted(row for [row] in rows)


def verdict(db, expression, ids, answer):
    """The kind of outcome, and what shows it. The kind "wrong" fails the test."""
    if answer == "refuses":
        return "Spark refuses", ""
    try:
        lines = db.sql(query_of(expression, ids)).to_arrow().column(0).to_pylist()
    except DeltaError as error:
        return ("both fail" if answer == "fails" else "silt refuses"), str(error).splitlines()[0]
    ours = parsed("[" + ",".join(f"[{line}]" for line in lines) + "]")
    if answer == "fails":
        # Whether an operand is computed beside a NULL or a decided AND is up to each engine.
        return "only Spark fails", ours
    theirs = parsed(answer)
    for our, their in zip(ours, theirs, strict=True):
        # DuckDB drops a call on a constant NULL, and with it the type of its result.
        if our[1:] == [("type", "void"), ("value", None)]:
            our[1] = their[1]
        if their[1] == ("type", "float") and isinstance(their[2][1], float):
            our[2], their[2] = (np.float32(row[2][1]) for row in (our, their))
        if not agree(our, their):
            if any(re.search(pattern, expression) for pattern in DIFFERENCES.values()):
                return "documented", f"silt {our}, Spark {their}"
            return "wrong", f"silt {our}, Spark {their}"
    if len(ids) == ROWS and theirs[0][1] == ("type", "boolean"):
        kept = db.sql(f"SELECT id FROM t WHERE {expression} ORDER BY id").to_arrow()["id"]
        if kept.to_pylist() != [row[0][1] for row in theirs if row[2][1]]:
            return "wrong", f"as a filter, it keeps {kept.to_pylist()}"
    return "same", ""


@pytest.fixture(scope="module")
def tally():
    return Counter()


@pytest.mark.parametrize("seed", SEEDS)
def test_expressions_mean_what_they_mean_in_spark(seed, tmp_path, tally, request):
    zone, rows, cases, answers = story_of(seed, lambda: request.getfixturevalue("spark"))
    db = silt.connect(tmp_path, threads=1)
    db.sql(f"SET dialect = 'spark'; SET TIME ZONE '{zone}'")
    # Two rows to a file, so that statistics can leave files out.
    for n in range(0, ROWS, 2):
        db.sql(f"{'INSERT INTO t' if n else 'CREATE TABLE t AS'} {rows[n]} UNION ALL {rows[n + 1]}")
    wrong = []
    for (expression, ids), answer in zip(cases, answers, strict=True):
        kind, why = verdict(db, expression, ids, answer)
        tally[kind] += 1
        if kind in ("wrong", "documented", "silt refuses", "only Spark fails"):
            print(f"{kind}: {seed} {zone} {expression} @{ids if len(ids) < ROWS else ''} => {why}")
        if kind == "wrong":
            wrong.append(f"{expression}\n    {why}")
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


def test_silt_refuses_little_that_spark_computes(tally):
    if not tally:
        pytest.skip("counts the outcomes of the test above")
    print(dict(tally))
    assert tally["silt refuses"] <= MOST_REFUSED * tally["same"]
    assert tally["same"] >= 0.7 * tally.total()
