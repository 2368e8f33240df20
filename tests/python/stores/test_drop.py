"""DROP TABLE beside writers, cut short, and followed at once by CREATE TABLE."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import deltalake
import pytest
import silt
from silt.exceptions import DeltaError

from stores import proxy as faults
from stores.helpers import column, on, run_silt, silt_command, sql

CREATE = "CREATE TABLE {} TBLPROPERTIES ('delta.checkpointInterval' = '2') AS SELECT 0 AS id"


@on("disk", "minio")
@pytest.mark.parametrize("drop", ["DROP TABLE s.t", "DROP SCHEMA s CASCADE; CREATE SCHEMA s"])
def test_drop_beside_busy_writers_leaves_no_damage(store, drop):
    warehouse = store.new_url()
    stop, wrote = threading.Event(), threading.Semaphore(0)

    def connect():
        return silt.connect(warehouse, storage_options=store.options)

    def insert(table):
        db = connect()
        while not stop.is_set():
            try:
                db.sql(f"INSERT INTO {table} VALUES (1)")
                wrote.release()
            except DeltaError:
                stop.wait(0.002)

    db = connect()
    db.sql("CREATE SCHEMA s;" + CREATE.format("s.t"))
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(insert, t) for t in ("s.t", f"delta.`{warehouse}/s.db/t`")]
        try:
            for _ in range(2 if store.port else 15):
                while wrote.acquire(blocking=False):
                    pass
                assert all(wrote.acquire(timeout=60) for _ in range(4))
                db.sql(f"{drop}; {CREATE.format('s.t')}")
                assert connect().sql("SELECT min(id) AS n FROM s.t").to_pylist() == [{"n": 0}]
        finally:
            stop.set()
    for writer in writers:
        writer.result()
    theirs = deltalake.DeltaTable(f"{warehouse}/s.db/t", storage_options=store.options)
    assert theirs.to_pyarrow_table().num_rows == theirs.version() + 1


@on("minio")
@pytest.mark.parametrize("inserts", [0, 1], ids=["after a gap", "as the next version"])
def test_commit_that_is_held_up_stays_out_of_the_next_table(store, proxy, inserts):
    warehouse = store.new_url()
    sql(store, warehouse, "CREATE TABLE t AS SELECT 1 AS id; INSERT INTO t VALUES (2)")

    def drop_first(proxy, exchange):
        again = "DROP TABLE t; CREATE TABLE t AS SELECT 'new' AS v;"
        sql(store, warehouse, again + inserts * "INSERT INTO t VALUES ('new');")
        faults.forward(proxy, exchange)

    proxy.add(drop_first, "PUT", "_delta_log/0", times=1)
    late = run_silt(
        store.behind(proxy), warehouse, "SET conflict_retries = 0; INSERT INTO t VALUES (3)"
    )
    assert "was dropped" in late.stderr
    assert column(store, warehouse, "SELECT v FROM t") == ["new"] * (1 + inserts)
    theirs = deltalake.DeltaTable(f"{warehouse}/t", storage_options=store.options)
    assert theirs.to_pyarrow_table().num_rows == 1 + inserts


@on("minio")
def test_killed_drop_leaves_no_table_and_the_name_can_be_used_again(store, proxy):
    warehouse = store.new_url()
    sql(store, warehouse, CREATE.format("t") + "; INSERT INTO t VALUES (1)")

    def kill_after(proxy, exchange):
        proxy.fetch(exchange)
        drop.kill()

    proxy.add(kill_after, "PUT", "_delta_log/0")
    command = silt_command(warehouse, "-c", "DROP TABLE t")
    with subprocess.Popen(command, env=store.behind(proxy).environment()) as drop:
        assert drop.wait() == -9
    assert sql(store, warehouse, "SHOW TABLES") == []
    assert "was dropped" in run_silt(store, warehouse, f"FROM delta.`{warehouse}/t`").stderr
    with pytest.raises(Exception, match="siltDroppedTable"):
        deltalake.DeltaTable(f"{warehouse}/t", storage_options=store.options).to_pyarrow_table()
    assert column(store, warehouse, CREATE.format("t") + "; SELECT id FROM t") == [0]


def test_drop_says_what_it_deleted_and_which_clones_it_breaks(shell):
    shell.run(
        """CREATE SCHEMA s; CREATE TABLE s.a AS SELECT 1 AS id; CREATE TABLE t AS SELECT 1 AS id;
           CREATE TABLE of_t SHALLOW CLONE t; CREATE TABLE of_clone SHALLOW CLONE of_t;
           CREATE TABLE rewritten SHALLOW CLONE t; UPDATE rewritten SET id = 2;
           CREATE TABLE of_a SHALLOW CLONE s.a; CREATE TABLE s.b SHALLOW CLONE s.a"""
    )
    files = [path for path in (shell.warehouse / "t").rglob("*") if path.is_file()]
    dropped, *warnings = shell.run("DROP TABLE t").stderr.splitlines()
    assert f"deleted its files: {len(files)} files" in dropped
    assert [line.split()[4] for line in warnings] == ["default.of_clone", "default.of_t"]
    assert not (shell.warehouse / "t").exists()

    first, second, warning = shell.run("DROP SCHEMA s CASCADE").stderr.splitlines()
    assert (first.split()[1], second.split()[1]) == ("s.a", "s.b")
    assert "default.of_a needs 1 file of s.a" in warning


def test_table_behind_a_link_is_refused_and_stays_whole(shell, tmp_path):
    shell.run("CREATE TABLE t AS SELECT 1 AS id")
    Path(shell.warehouse / "t").rename(tmp_path / "moved")
    Path(shell.warehouse / "t").symlink_to(tmp_path / "moved")
    assert "symbolic link" in shell.error("DROP TABLE t")
    assert shell.rows("FROM t") == [(1,)]
