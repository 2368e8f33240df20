"""BEGIN ... COMMIT beside failures, other threads, other sessions and other readers."""

import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import deltalake
import pyarrow as pa
import pytest
import silt
from silt.exceptions import CommitFailedError, DeltaError
from support import data_files


@pytest.fixture
def db(tmp_path):
    db = silt.connect(tmp_path)
    db.sql("CREATE TABLE t AS SELECT id FROM range(3)")
    return db


def ids(db, table="t"):
    return sorted(row["id"] for row in db.sql(f"FROM {table}").to_pylist())


def in_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def test_an_exception_rolls_back_and_leaves_no_file(db, tmp_path):
    files = data_files(tmp_path / "t")
    with pytest.raises(KeyError), db.transaction():
        db.sql("DELETE FROM t WHERE id = 0; INSERT INTO t VALUES (9)")
        assert db.in_transaction and ids(db) == [1, 2, 9]
        raise KeyError
    assert not db.in_transaction and ids(db) == [0, 1, 2]
    assert data_files(tmp_path / "t") == files


@pytest.mark.parametrize(
    "failing",
    ["INSERT INTO t VALUES ('x')", "SELEC 1", "SELECT 1 / (id - 900000) FROM range(900001)"],
)
def test_commit_refuses_after_a_failed_statement(db, failing):
    with pytest.raises(DeltaError, match="nothing was committed"), db.transaction():
        db.sql("DELETE FROM t")
        with pytest.raises(DeltaError):
            db.sql(failing).to_arrow()
        with pytest.raises(DeltaError, match="End it with ROLLBACK"):
            db.sql("INSERT INTO t VALUES (9)")
    assert ids(db) == [0, 1, 2]


def test_another_thread_neither_sees_nor_joins_it(db):
    db.sql("BEGIN; INSERT INTO t VALUES (8)")
    assert in_thread(lambda: ids(db)) == [0, 1, 2]
    in_thread(lambda: db.sql("INSERT INTO t VALUES (9)"))
    with pytest.raises(DeltaError, match="no transaction is open in this thread"):
        in_thread(lambda: db.sql("COMMIT"))
    db.sql("ROLLBACK")
    assert ids(db) == [0, 1, 2, 9]


def test_a_later_thread_does_not_inherit_it(db):
    for statement in "BEGIN; DELETE FROM t", "INSERT INTO t VALUES (9)":
        thread = threading.Thread(target=db.sql, args=[statement])
        thread.start()
        thread.join()
    assert ids(db) == [0, 1, 2, 9]


def test_each_table_is_pinned_at_its_first_read(db, tmp_path):
    other = silt.connect(tmp_path)
    db.sql("CREATE TABLE s AS SELECT 5 AS id")
    with db.transaction():
        other.sql("INSERT INTO s VALUES (6)")
        assert ids(db, "s") == [5, 6]
        other.sql("DELETE FROM s")
        db.sql("INSERT OVERWRITE t FROM s")
    assert ids(db) == [5, 6]


@pytest.mark.parametrize("read", ["SELECT max(id) FROM t", "DELETE FROM t WHERE id = 7"])
def test_a_conflict_is_checked_against_every_read(db, tmp_path, read):
    with pytest.raises(CommitFailedError, match="run the transaction again"), db.transaction():
        db.sql(read).to_pylist()
        silt.connect(tmp_path).sql("UPDATE t SET id = 7 WHERE id = 2")
        db.sql("INSERT INTO t VALUES (9)")
    assert not db.in_transaction and ids(db) == [0, 1, 7]


def test_racing_transfers_keep_the_sum(db):
    db.sql("CREATE TABLE accounts AS SELECT id, 100 AS money FROM range(3)")

    def transfer(number):
        while True:
            try:
                with db.transaction():
                    db.sql(f"UPDATE accounts SET money = money - 1 WHERE id = {number % 2}")
                    db.sql("UPDATE accounts SET money = money + 1 WHERE id = 2")
                return db.sql("SELECT sum(money) AS n FROM accounts").to_pylist()[0]["n"]
            except CommitFailedError:
                continue

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(transfer, range(12))) == {300}
    assert db.sql("SELECT money FROM accounts WHERE id = 2").to_pylist() == [{"money": 112}]


def test_a_kill_commits_nothing(db, tmp_path):
    command = ["silt", "--warehouse", tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as shell:
        os.write(shell.stdin.fileno(), b"BEGIN; INSERT OVERWRITE t VALUES (9);\n")
        assert b"Inserted 1 row" in shell.stderr.readline()
        shell.kill()
    assert ids(db) == [0, 1, 2]


@pytest.mark.parametrize("vectors", ["true", "false"])
def test_deltalake_reads_the_rows_and_the_feed(db, tmp_path, vectors):
    db.sql(f"""ALTER TABLE t SET TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true',
               'delta.enableDeletionVectors' = '{vectors}')""")
    with db.transaction():
        db.sql("""INSERT INTO t VALUES (5), (6); UPDATE t SET id = id + 10 WHERE id IN (1, 5);
                  DELETE FROM t WHERE id IN (0, 6)""")
    table = deltalake.DeltaTable(tmp_path / "t")
    rows = deltalake.QueryBuilder().register("t", table).execute("SELECT id FROM t").read_all()
    assert sorted(pa.table(rows)["id"].to_pylist()) == [2, 11, 15]
    feed = pa.table(table.load_cdf(starting_version=2).read_all()).to_pylist()
    assert sorted((row["id"], row["_change_type"]) for row in feed) == [
        (0, "delete"),
        (1, "update_preimage"),
        (11, "update_postimage"),
        (15, "insert"),
    ]


def test_a_block_that_forgets_commit_fails(tmp_path):
    with pytest.raises(DeltaError, match="without COMMIT"), silt.connect(tmp_path) as db:
        db.sql("CREATE TABLE t (id INT); BEGIN; INSERT INTO t VALUES (1)")
    assert silt.connect(tmp_path).sql("SELECT * FROM t").to_arrow().num_rows == 0


def test_a_commit_after_the_numbered_one_warns(shell):
    numbered = "SET txn_app_id = 'job'; SET txn_version = 1; INSERT INTO t VALUES (1);"
    assert "txn_version" not in shell.run(f"CREATE TABLE t (id INT); {numbered}").stderr
    assert "no txn_version" in shell.run(f"{numbered} INSERT INTO t VALUES (2)").stderr
