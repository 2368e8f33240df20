"""Tables that Spark, Databricks, delta-rs and Delta Kernel wrote, from ../shared/conformance."""

import functools
import json
import shutil
import tarfile
from collections import Counter
from decimal import Decimal
from pathlib import PurePath

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from conversation import Conversation, Refused, records_of
from support import SHARED, Shell, backticked, by_path, needs_shared, quote

ARCHIVE = SHARED / "conformance" / "tables.tar.zst"
# Larger tables are read in full once only.
MANY_ROWS = 10_000

pytestmark = [needs_shared("conformance"), pytest.mark.xdist_group("conformance")]

# What the message must say, by words of the case's own reason.
REASONS = {
    "catalog": "only its catalog",
    "gap in the log": "12",
    "blahabl": "reader version 5",
    "no metaData": "metadata",
    "no protocol": "protocol",
    "not a Delta table": "not a delta table",
}
# Tables that are read but not written, and the name in the refusal.
READ_ONLY = {
    "iceberg-compat": "icebergCompatV2",
    "collations": "collations",
    "delta-rs-table-with-liquid-clustering": "liquid",
}
# Tables whose logs give statistics that the files belie, and the column.
WRONG_STATISTICS = {"delta-rs-issue-1374": "timestamp", "kernel-rs-parsed-stats": "ts_col"}


def open_archive():
    return tarfile.open(fileobj=pa.input_stream(ARCHIVE, compression="zstd"), mode="r|")


@functools.cache
def all_cases():
    if not ARCHIVE.exists():
        return {}
    with open_archive() as archive:
        return {
            PurePath(member.name).parent.name: json.load(archive.extractfile(member))
            for member in archive
            if member.name.endswith("/case.json")
        }


def cases(refused):
    names = [name for name, case in sorted(all_cases().items()) if ("error" in case) == refused]
    return pytest.mark.parametrize("name", names or ["all"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("conformance")
    with open_archive() as archive:
        archive.extractall(path, filter="data")
    return path


@pytest.fixture(scope="module")
def silt(folder):
    with Conversation(Shell(folder / "warehouse")) as conversation:
        yield conversation


def expected_rows(folder, name, version):
    return pq.ParquetFile(folder / name / "expected" / f"v{version}.parquet").read()


def assert_gives(silt, query, name, expected):
    if "variant" in all_cases()[name]["features"]:
        # The shell would show JSON, where the answer has the stored bytes.
        copy = silt.shell.warehouse.with_name("result.parquet")
        silt.rows(f"COPY ({query}) TO {quote(copy)}")
        assert records_of(pq.read_table(copy)) == records_of(expected)
    else:
        assert silt.records(query) == records_of(expected)


def test_no_case_is_lost():
    assert len(all_cases()) >= 151


@cases(refused=False)
def test_rows_at_each_version(name, folder, silt):
    case, table = all_cases()[name], by_path(folder / name / "table")
    for version in case["versions"]:
        expected = expected_rows(folder, name, version)
        as_of = "" if version == case["latest_version"] else f"VERSION AS OF {version}"
        assert_gives(silt, f"SELECT * FROM {table} {as_of}", name, expected)
        assert [row[0] for row in silt.rows(f"DESCRIBE {table} {as_of}")] == expected.column_names
        assert silt.rows(f"SELECT count(*) FROM {table} {as_of}") == [(len(expected),)]


@cases(refused=True)
def test_refusal(name, folder, silt):
    [words] = [said for reason, said in REASONS.items() if reason in all_cases()[name]["error"]]
    with pytest.raises(Refused) as refusal:
        silt.rows(f"SELECT * FROM {by_path(folder / name / 'table')}")
    assert words in str(refusal.value).replace(name, "").lower()


def has_literals(kind):
    return not (pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_null(kind))


@cases(refused=False)
def test_skipping_keeps_the_rows_at_each_end_of_a_column(name, folder, silt):
    case, table = all_cases()[name], by_path(folder / name / "table")
    if name in WRONG_STATISTICS:
        with pytest.raises(Refused, match=WRONG_STATISTICS[name]):
            silt.rows(f"VERIFY TABLE {table} FULL")
        return
    expected = expected_rows(folder, name, case["latest_version"])
    counts, wanted = [], []
    for field in filter(lambda field: has_literals(field.type), expected.schema):
        column = expected.select([field.name]).sort_by([(field.name, "ascending")])
        present = column.drop_null()
        conditions = {"IS NULL": len(column) - len(present)}
        for value in present[0].take([0, len(present) - 1]) if len(present) else []:
            equal = present.filter(pc.is_in(present[0], pa.array([value])))
            [((_, text),)] = records_of(equal.slice(0, 1))
            text = f"{text:f}" if isinstance(text, Decimal) else text
            # As in Spark, text beside a FLOAT would be read as a DOUBLE.
            cast = "::FLOAT" if field.type == pa.float32() else ""
            conditions[f"= {quote(text)}{cast}"] = len(equal)
        for condition, count in conditions.items():
            where = f"{backticked(field.name)} {condition}"
            counts.append(f"SELECT {quote(where)}, count(*) FROM {table} WHERE {where}")
            wanted.append((where, count))
    assert silt.rows(";".join(counts)) == wanted


@cases(refused=False)
def test_rewriting_keeps_the_rows(name, folder, silt):
    """The writer reads old files with another Parquet reader than queries do."""
    case = all_cases()[name]
    location = shutil.copytree(folder / name / "table", folder / name / "changed")
    table = by_path(location)
    checkpoint = f"ALTER TABLE {table} SET TBLPROPERTIES ('delta.checkpointInterval' = '1')"
    if names := [
        said for feature, said in READ_ONLY.items() if feature in [name, *case["features"]]
    ]:
        with pytest.raises(Refused, match=names[0]):
            silt.rows(checkpoint)
        return
    expected = expected_rows(folder, name, case["latest_version"])
    silt.rows(checkpoint)
    column = backticked(expected.column_names[-1])
    assert silt.rows(f"UPDATE {table} SET {column} = {column}") == [(len(expected),)]
    silt.rows(f"OPTIMIZE {table}")

    # Under a new name, so that nothing is remembered of it.
    location = location.rename(location.with_name("reopened"))
    for commit in sorted((location / "_delta_log").glob("?" * 20 + ".json"))[:-1]:
        commit.unlink()
    if len(expected) < MANY_ROWS:
        assert_gives(silt, f"SELECT * FROM {by_path(location)}", name, expected)
    else:
        original = f"FROM {by_path(folder / name / 'table')}"
        assert silt.records(f"{original} EXCEPT ALL FROM {by_path(location)}") == Counter()
