"""The examples in the installed Spark's own function reference give its answer, or are refused."""

import datetime
import math
import re
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pytest
import silt
from silt.exceptions import DeltaError
from support import ROOT

from spark.judge import NEEDS_SPARK

pytestmark = NEEDS_SPARK

LEAST_SHARE = 0.85
# They are compared too, but do not count towards the share.
UNCOUNTED_GROUPS = {"xml_funcs", "st_funcs", "misc_funcs"}
UNCOUNTED_NAMES = re.compile(r"sketch|^hll_|^theta_|^bitmap_|^approx_top_k")
# Two runs of Spark's own can differ in these, so only their types are compared.
UNREPEATABLE = re.compile(
    r"(current_\w+|localtimestamp|(now|rand|randn|random|uuid|unix_timestamp)\(\)|shuffle"
    r"|mode\(col, false)",
    re.IGNORECASE,
)


@pytest.fixture(scope="module")
def functions(spark):
    infos = spark.session._jvm.org.apache.spark.sql.api.python.PythonSQLUtils
    return [(f.getName(), f.getGroup(), f.getExamples()) for f in infos.listBuiltinFunctionInfos()]


def queries(examples):
    """Leaves out those that need a setting to be changed."""
    is_usual = True
    for text in re.findall(r"^\s*> (.+?);\s*$", examples, re.MULTILINE | re.DOTALL):
        if text.upper().startswith("SET "):
            is_usual = text.endswith("false")
        elif is_usual:
            yield text


def plain(value):
    """What does not depend on how an engine holds a value in Arrow."""
    match value:
        case {"metadata": bytes(), "value": bytes()} if len(value) == 2:
            from pyspark.sql.types import VariantVal

            return VariantVal(value["value"], value["metadata"]).toJson()
        case dict():
            return [(name, plain(field)) for name, field in value.items()]
        case pa.MonthDayNano(months=months, days=days, nanoseconds=nanoseconds):
            return months or datetime.timedelta(days, microseconds=nanoseconds // 1000)
        case list() | tuple():
            return [plain(element) for element in value]
        case float() if not math.isfinite(value):
            return str(value)
        case float():
            return Decimal(f"{value:.12e}")
    return value


def type_of(kind):
    if pa.types.is_interval(kind) or pa.types.is_duration(kind):
        return "interval"
    if pa.types.is_timestamp(kind):
        return "instant" if kind.tz else "local time"
    parts = {kind.field(n).name: type_of(kind.field(n).type) for n in range(kind.num_fields)}
    if pa.types.is_struct(kind):
        return sorted(parts.items())
    return list(parts.values()) or str(kind).replace("large_", "")


def outcome(table, query):
    types = [type_of(field.type) for field in table.schema]
    if UNREPEATABLE.search(query):
        return types
    rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
    rows = [plain(row) for row in rows]
    if "collect_set" in query:
        rows = [[sorted(elements)] for [elements] in rows]
    return types, sorted(rows, key=repr)


def agree(ours, theirs):
    """Spark gives a NULL a type of its own in more places than DuckDB does."""
    if isinstance(theirs, list | tuple) and isinstance(ours, list | tuple):
        return len(ours) == len(theirs) and all(map(agree, ours, theirs))
    return ours == theirs or theirs == "null"


def test_examples(spark, functions, tmp_path):
    db = silt.connect(tmp_path)
    db.sql("SET dialect = 'spark'")
    tally, differences = Counter(), []
    for name, group, examples in functions:
        counts = group not in UNCOUNTED_GROUPS and not UNCOUNTED_NAMES.search(name)
        for query in queries(examples):
            try:
                ours = outcome(db.sql(query).to_arrow(), query)
            except DeltaError as error:
                ours = error
            if isinstance(ours, DeltaError) and not counts:
                continue
            try:
                theirs = outcome(spark.session.sql(query).toArrow(), query)
            except Exception:
                # Such as TIME, which is off, and intervals of months, which Python cannot hold.
                tally["Spark gives no value"] += counts
                continue
            if isinstance(ours, DeltaError):
                tally["refused"] += 1
                print(f"refused: {query}\n    {str(ours).splitlines()[0]}")
            elif agree(ours, theirs):
                tally["same"] += counts
            else:
                differences.append(f"{query}\n    silt:  {ours}\n    Spark: {theirs}")
    share = tally["same"] / (tally["same"] + tally["refused"] + len(differences))
    print(f"{dict(tally)}: {share:.1%} give Spark's answer")
    assert not differences, "\n".join(differences)
    assert share >= LEAST_SHARE


def test_the_reference_lists_every_function(functions):
    listed = set(re.findall(r"`([a-z_0-9]+)`", (ROOT / "docs" / "functions.md").read_text()))
    keywords = {"and", "or", "not", "in", "between", "case", "when", "cast"}
    names = {name for name, _, _ in functions if name.isidentifier()}
    assert names - listed - keywords == set()
