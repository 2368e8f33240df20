"""Constraints and generated columns mean what they meant to the engine that stored them."""

import datetime as dt
import json
import shutil
from decimal import Decimal

import deltalake
import pyarrow as pa
import pytest
import silt
from silt.exceptions import DeltaError
from support import commit_path

# The first value of each column passes every constraint; the others are tried one at a time.
COLUMNS = {
    "id": (pa.int64(), [5, 4, -5, 6, None]),
    "Status": (pa.string(), ["ok", "bad", "Status", None]),
    "a b": (pa.int32(), [1, -1, 2**31 - 1]),
    "order": (pa.int64(), [1, 0]),
    "s": (pa.string(), ["ab", " ", "xx", "a\\b", "A1", "", "é", None]),
    "x": (pa.float64(), [1.5, 0.5, -2.5, 100.0]),
    "f": (pa.float32(), [1.5, 0.1]),
    "m": (pa.decimal128(10, 2), [Decimal("1.50"), Decimal("1.25")]),
    "d": (pa.date32(), [dt.date(2024, 1, 2), dt.date(2019, 12, 29)]),
    "ts": (pa.timestamp("us", "UTC"), [dt.datetime(2024, 2, 2), dt.datetime(2020, 1, 1)]),
    "bin": (pa.binary(), [b"a", b"\0"]),
    "St": (pa.struct([("Aa", pa.int64())]), [{"Aa": 1}, {"Aa": 0}, None]),
    "l": (pa.list_(pa.int64()), [[1, 2], [0, 1], [], [3]]),
}

CONSTRAINTS = r"""
Status != 'bad'
Status IN ('ok', 'a', 'b', 'c', 'd')
Status != s AND id > 0
"a b" + 1 > 0
"a b" / 2 = 0 AND id / 2 = 2
"order" > 0
St.Aa > 0
l[1] > 0
array_length(l) > 1
array_has(l, 1)
m between 1.3 and 2.5
d > '2020-01-01'
ts > '2020-01-01 00:00:00'
cast(id as string) <> '4'
cast(id as double) / 2 > 2
cast(x as int) > 0
cast(x as decimal(10,2)) > 1
cast(ts as date) > d - 1
trim(s) <> ''
trim(s) <> 'a\b'
trim(both 'x' from s) <> ''
ltrim(s, 'x') <> ''
character_length(s) > 1
substring(s, 0, 2) = 'a' AND Status != ''
left(s, -1) = 'a' AND Status != ''
concat(s, Status) <> 'ok'
s like 'a%' escape '\'
s !~ '\d'
s ~* '^[a-c]+$'
ends_with(s, 'b')
position('b' in s) > 0
split_part(s, 'b', 1) = 'a'
coalesce(id, 0) > 0
case when id > 4 then true else false end
date_part('month', ts) > 1
extract(dow from d) > 0
to_char(d, '%Y') = '2024'
log(x) < 3 AND x > 0 AND Status != ''
round(x, 0) = 2 AND Status != ''
f > 0.5 AND Status != ''
id >> 1 = 2
id & 1 = 1
bin <> X'00'
""".strip().split("\n")


def row(**changed):
    return pa.table({n: pa.array([changed.get(n, v[0])], t) for n, (t, v) in COLUMNS.items()})


def accepts(write, error, table, rows):
    try:
        write(table, rows, mode="append")
    except error as refusal:
        assert "violated" in str(refusal) or "Invalid data found" in str(refusal)
        return False
    return True


@pytest.mark.parametrize("condition", CONSTRAINTS)
def test_a_constraint_of_delta_rs_takes_the_rows_that_it_takes(tmp_path, condition):
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    deltalake.write_deltalake(theirs, row())
    deltalake.DeltaTable(theirs).alter.add_constraint({"c": condition})
    shutil.copytree(theirs, ours)
    words = "".join(c if c.isalnum() else " " for c in condition).split()
    verdicts = set()
    for name, (_, values) in COLUMNS.items():
        for value in values if set(name.split()) <= set(words) else []:
            rows = row(**{name: value})
            expected = accepts(deltalake.write_deltalake, Exception, theirs, rows)
            assert accepts(silt.write_deltalake, DeltaError, ours, rows) == expected, (name, value)
            verdicts.add(expected)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    ("stored", "good", "bad"),
    [
        ('kind != "bad"', "'x'", "'bad'"),
        ('kind != "name"', "'n'", "'name'"),
        ('kind <> "Status"', "'s'", "'Status'"),
        ('kind IN ( "Status" )', "'Status'", "'s'"),
        (r"kind != 'a\tb'", r"'a\\tb'", r"'a\tb'"),
        ("length ( kind ) / 2 = 1", "'ab'", "'abc'"),
        ("concat(kind, name) != ''", "'x'", "NULL"),
    ],
)
def test_a_constraint_of_spark_keeps_its_meaning(shell, stored, good, bad):
    shell.run("""
        CREATE TABLE t (kind STRING, name STRING, Status STRING, CONSTRAINT c CHECK (1 = 1))""")
    commit = commit_path(shell.warehouse / "t", 0)
    commit.write_text(commit.read_text().replace('"1 = 1"', json.dumps(stored)))
    for checksum in commit.parent.glob("*.crc"):
        checksum.unlink()
    shell.run(f"INSERT INTO t VALUES ({good}, 'n', 's')")
    assert "is violated" in shell.error(f"INSERT INTO t VALUES ({bad}, 'n', 's')")


@pytest.mark.parametrize("expression", ['"Price" * qty', '"Price" / 2', "arrow_cast(qty, 'Int64')"])
def test_a_generated_column_of_delta_rs_gets_the_same_value(tmp_path, expression):
    generated = deltalake.Field("g", "long", metadata={"delta.generationExpression": expression})
    given = [deltalake.Field("Price", "long"), deltalake.Field("qty", "long")]
    deltalake.DeltaTable.create(tmp_path, deltalake.Schema([*given, generated]))
    for write in deltalake.write_deltalake, silt.write_deltalake:
        write(tmp_path, pa.table({"Price": [7], "qty": [3]}), mode="append")
    theirs, ours = silt.DeltaTable(tmp_path).to_pyarrow_table()["g"].to_pylist()
    assert ours == theirs is not None
