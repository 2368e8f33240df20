"""DEEP CLONE between stores, cut short, and beside a writer."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import deltalake
import pytest
import silt
from support import by_path

from stores.helpers import column, on, silt_command, sql


@on("minio")
@pytest.mark.parametrize("killed_after", [".parquet", "_delta_log/0"])
def test_killed_backup_is_finished_by_running_it_again(store, proxy, tmp_path, killed_after):
    warehouse, url = str(tmp_path), store.new_url()
    back_up = f"CREATE OR REPLACE TABLE {by_path(url)} DEEP CLONE a"
    sql(store, warehouse, "CREATE TABLE a PARTITIONED BY (p) AS SELECT id, id AS p FROM range(20)")

    def kill_after(proxy, exchange):
        proxy.fetch(exchange)
        backup.kill()

    proxy.add(kill_after, "PUT", killed_after)
    command = silt_command(warehouse, "-c", back_up)
    with subprocess.Popen(command, env=store.behind(proxy).environment()) as backup:
        assert backup.wait() == -9
    sql(store, warehouse, f"{back_up}; DROP TABLE a; CREATE TABLE a DEEP CLONE {by_path(url)}")
    assert column(store, warehouse, "SELECT id FROM a ORDER BY id") == list(range(20))
    theirs = deltalake.DeltaTable(url, storage_options=store.options)
    assert (theirs.version(), theirs.to_pyarrow_table().num_rows) == (0, 20)


@on("disk", "minio")
def test_backup_beside_a_writer_is_one_version_of_its_source(store):
    warehouse, stop = store.new_url(), threading.Event()
    db, writer = (silt.connect(warehouse, storage_options=store.options) for _ in range(2))
    db.sql("""CREATE TABLE a TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')
        AS SELECT id FROM range(100)""")

    def write():
        while not stop.is_set():
            writer.sql("UPDATE a SET id = id + 100 WHERE id = (SELECT min(id) FROM a); OPTIMIZE a")

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            for _ in range(6):
                db.sql("CREATE OR REPLACE TABLE b DEEP CLONE a")
                [(version,)] = (
                    db.sql("""SELECT operationParameters['sourceVersion']
                    FROM (DESCRIBE HISTORY b LIMIT 1)""")
                    .to_pandas()
                    .values
                )
                copy, source = (
                    db.sql(f"FROM {table} ORDER BY id").to_pylist()
                    for table in ("b", f"a VERSION AS OF {version}")
                )
                assert copy == source
        finally:
            stop.set()
    writing.result()
