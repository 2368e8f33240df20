"""Names that differ only in case beyond ASCII. The first release let a table have such a pair."""

import pyarrow as pa
import pytest
import silt
from silt.exceptions import DeltaError
from support import commit_path, quote


def test_arrow_input_and_evolution_find_the_column(tmp_path):
    silt.write_deltalake(tmp_path, pa.table({"État": [1], "s": [{"Ü": 1}]}))
    rows = pa.table({"état": [2], "s": [{"ü": 2}]})
    silt.write_deltalake(tmp_path, rows, mode="append")
    silt.write_deltalake(tmp_path, rows, mode="append", schema_mode="merge")
    assert silt.DeltaTable(tmp_path).to_pyarrow_table().sort_by("État").to_pylist() == [
        {"État": n, "s": {"Ü": n}} for n in (1, 2, 2)
    ]
    with pytest.raises(DeltaError, match="more than one"):
        silt.write_deltalake(tmp_path / "pair", pa.table({"État": [1], "état": [2]}))


def test_copy_into_finds_the_column(shell, tmp_path):
    (tmp_path / "a.csv").write_text("état\n1\n")
    (tmp_path / "a.json").write_text('{"état": 2}\n')
    shell.run("CREATE TABLE t (`État` INT)")
    for name in "csv", "json":
        shell.run(f"COPY INTO t FROM {quote(tmp_path / f'a.{name}')} FILEFORMAT = {name}")
    assert shell.records("FROM t ORDER BY 1") == [{"État": 1}, {"État": 2}]


@pytest.mark.parametrize("layout", ["", "PARTITIONED BY (`État`)"])
def test_a_stored_pair_stays_two_columns(shell, layout):
    shell.run(f"""
        CREATE TABLE t (id INT, `État` INT) {layout};
        INSERT INTO t VALUES (1, 10);
        ALTER TABLE t ADD COLUMN other INT""")
    log = shell.warehouse / "t" / "_delta_log"
    commit = commit_path(log.parent, 2)
    commit.write_text(commit.read_text().replace("other", "état"))
    for checksum in log.glob("*.crc"):
        checksum.unlink()

    shell.run("""
        INSERT INTO t (`état`, id) VALUES (21, 2);
        INSERT INTO t BY NAME SELECT 3 AS id, 31 AS `état`, 30 AS `État`;
        UPDATE t SET `état` = 32 WHERE `état` = 31;
        UPDATE t SET `État` = 20, `état` = 22 WHERE id = 2;
        MERGE INTO t USING (SELECT 4 AS id, 41 AS `état`, 40 AS `État`) s ON t.id = s.id
        WHEN NOT MATCHED THEN INSERT *;
        ALTER TABLE t SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name');
        OPTIMIZE t""")
    expected = [(1, 10, None), (2, 20, 22), (3, 30, 32), (4, 40, 41)]
    assert shell.rows("SELECT id, `État`, `état` FROM t ORDER BY id") == expected
    shell.run("ALTER TABLE t RENAME COLUMN `état` TO other")
    assert shell.rows("SELECT id, `État`, other FROM t ORDER BY id") == expected


def test_table_names_keep_their_folders(shell):
    shell.run("CREATE SCHEMA `Été`; CREATE TABLE `Été`.`État` AS SELECT 1 AS a")
    assert (shell.warehouse / "Été.db" / "État").is_dir()
    assert shell.value("FROM `ÉTé`.`ÉTAT`") == 1
