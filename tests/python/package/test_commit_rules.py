"""What a commit may record, and what it must leave alone."""

import pyarrow as pa
import pytest
import silt
from silt.exceptions import DeltaError
from support import actions

ROWS = pa.table({"id": [1]})


def append(path, **custom):
    properties = silt.CommitProperties(custom_metadata=custom)
    silt.write_deltalake(path, ROWS, mode="append", commit_properties=properties)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *[(key, "x") for key in ("readVersion", "isBlindAppend", "isolationLevel", "operation")],
        *[(key, "x") for key in ("operationParameters", "job", "notebook", "tags", "txnId")],
        *[(key, 5) for key in ("userId", "userName", "clusterId", "timestamp", "version")],
        ("inCommitTimestamp", 5),
        ("readVersion", -1),
        ("tags", {"a": {"b": 1}}),
    ],
)
def test_custom_metadata_that_would_spoil_the_history_is_refused(tmp_path, key, value):
    with pytest.raises(DeltaError, match=key):
        append(tmp_path, **{key: value})
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_custom_metadata_names_the_user_but_does_not_describe_the_commit(tmp_path):
    append(tmp_path)
    parameters = {"mode": "Overwrite", "run": 7}
    append(tmp_path, userName="ann", userId="7", operationParameters=parameters, readVersion=9)
    [info] = actions(tmp_path, 1, "commitInfo")
    assert (info["userName"], info["userId"], info["readVersion"]) == ("ann", "7", 0)
    assert info["operationParameters"].items() >= {"mode": "Append", "run": "7"}.items()


@pytest.mark.parametrize(
    "metadata",
    [
        {"delta.generationExpression": "id * 2"},
        {"delta.identity.start": 1, "delta.identity.step": 1},
    ],
)
def test_generated_column_is_not_added_over_old_rows(tmp_path, metadata):
    append(tmp_path)
    with pytest.raises(DeltaError, match="cannot be added as a generated column"):
        silt.DeltaTable(tmp_path).alter.add_columns([silt.Field("g", "long", metadata=metadata)])

    field = pa.field("g", pa.int64(), metadata={k: str(v) for k, v in metadata.items()})
    rows = ROWS.append_column(field, [[5]])
    silt.write_deltalake(tmp_path, rows, mode="append", schema_mode="merge")
    assert silt.DeltaTable(tmp_path).schema().fields[1].metadata == {}


def test_variant_column_is_neither_generated_nor_given_a_value(shell):
    defaults = "TBLPROPERTIES ('delta.feature.allowColumnDefaults' = 'supported')"
    shell.run(f"CREATE TABLE t (s STRING, v VARIANT DEFAULT NULL) {defaults}")
    for statement in (
        f"CREATE TABLE u (s STRING, v VARIANT DEFAULT parse_json('1')) {defaults}",
        "CREATE TABLE u (s STRING, v VARIANT GENERATED ALWAYS AS (parse_json(s)))",
        "ALTER TABLE t ALTER COLUMN v SET DEFAULT parse_json('1')",
        "ALTER TABLE t ADD COLUMN w VARIANT DEFAULT parse_json('1')",
    ):
        assert "is a variant" in shell.error(statement)


def test_checksum_is_never_overwritten(tmp_path):
    append(tmp_path)
    checksum = tmp_path / "_delta_log" / f"{1:020}.crc"
    checksum.write_text("theirs")
    append(tmp_path)
    assert checksum.read_text() == "theirs"


def test_hadoop_checksums_of_replaced_files_are_removed(tmp_path):
    append(tmp_path)
    table = silt.DeltaTable(tmp_path)
    table.create_checkpoint()
    names = ("._last_checkpoint.crc", f".{0:020}.checkpoint.parquet.crc")
    for name in names:
        (tmp_path / "_delta_log" / name).write_text("stale")
    table.create_checkpoint()
    assert not list((tmp_path / "_delta_log").glob(".*"))
