"""A live ingest, a backfill, OPTIMIZE, UPDATE and a reader on one table, with kill -9."""

import json
import os
import random
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from stores.helpers import REMOTE, on, run_silt, silt_command, sql

# Lines come in groups that span both partitions, so half a group would be a partial batch.
GROUP = 20
BACKFILL_GROUPS = 60
KILLS = 6
UNEVEN_GROUPS = f"""SELECT source, grp FROM t GROUP BY ALL
    HAVING count(*) <> {GROUP} OR count(DISTINCT n) <> {GROUP}"""


def write_backfill(store, warehouse):
    """Gzipped CSV files on the store itself."""
    folder = store.new_url()
    if "://" not in folder:
        os.mkdir(folder)
    statements = (
        f"""COPY (SELECT 'backfill' AS source, {grp} AS grp, id AS n, id % 2 AS part
            FROM range({GROUP})) TO '{folder}/{grp}.csv.gz'"""
        for grp in range(BACKFILL_GROUPS)
    )
    sql(store, warehouse, ";".join(statements))
    return folder


def write_log(log, done):
    """Appends groups, and rotates the file now and then. Returns how many it wrote."""
    grp = 0
    while not done.wait(0.03):
        records = ({"source": "live", "grp": grp, "n": n, "part": n % 2} for n in range(GROUP))
        text = "".join(json.dumps(record) + "\n" for record in records).encode()
        # No group crosses a page, since a reader may see half of a write that does.
        with log.open("ab") as file:
            file.write(text.ljust(2047) + b"\n")
        grp += 1
        if grp % 15 == 0:
            log.rename(f"{log}.{grp}")
    return grp


@on("disk", "minio")
def test_every_line_arrives_once_whatever_is_killed(store, tmp_path_factory):
    warehouse = store.new_url()
    log = tmp_path_factory.mktemp("logs") / "api.log"
    sql(
        store,
        warehouse,
        "CREATE TABLE t (source STRING, grp INT, n INT, part INT, seen BOOLEAN) "
        "PARTITIONED BY (part)",
    )
    live = silt_command(
        warehouse, "ingest", "t", log.parent, "--app-id", "live", "--interval", "20ms"
    )
    backfill = silt_command(
        warehouse,
        "ingest",
        "t",
        write_backfill(store, warehouse),
        "--app-id",
        "backfill",
        "--batch-size",
        "1",
    )
    done = threading.Event()

    def kill_again_and_again(command, seed):
        chance = random.Random(seed)
        for _ in range(KILLS):
            with subprocess.Popen(
                command, env=store.environment(), stdout=subprocess.PIPE
            ) as process:
                for _ in range(chance.randint(1, 3)):
                    process.stdout.readline()
                time.sleep(chance.random() * 0.03)
                process.kill()
                assert process.wait() in (0, -signal.SIGKILL)

    def repeat(statements):
        while not done.wait(0.3):
            assert not [row for row in sql(store, warehouse, statements) if "grp" in row]

    with ThreadPoolExecutor(6) as pool:
        try:
            written = pool.submit(write_log, log, done)
            others = [pool.submit(repeat, "OPTIMIZE t"), pool.submit(repeat, UNEVEN_GROUPS)]
            killers = [
                pool.submit(kill_again_and_again, [*live, "--follow"], 1),
                pool.submit(kill_again_and_again, backfill, 2),
            ]
            while not sql(store, warehouse, "SELECT 1 FROM t WHERE source = 'live' AND grp = 0"):
                if killers[0].done():
                    break
            sql(store, warehouse, "UPDATE t SET seen = true WHERE source = 'live' AND grp = 0")
            for killer in killers:
                killer.result()
        finally:
            done.set()
        for other in others:
            other.result()

    for command in (live, backfill):
        subprocess.run(command, env=store.environment(), check=True)
    assert sql(
        store,
        warehouse,
        f"""{UNEVEN_GROUPS};
            SELECT source, count(DISTINCT grp) AS groups, count(seen) AS seen
            FROM t GROUP BY 1 ORDER BY 1""",
    ) == [
        {"source": "backfill", "groups": BACKFILL_GROUPS, "seen": 0},
        {"source": "live", "groups": written.result(), "seen": GROUP},
    ]


@on(*REMOTE)
def test_a_table_is_not_loaded_as_loose_files(store):
    warehouse = store.new_url()
    sql(store, warehouse, "CREATE TABLE s PARTITIONED BY (p) AS SELECT 1 AS id, 1 AS p")
    plain = store.new_url()
    sql(
        store,
        warehouse,
        f"""CREATE TABLE t (id INT); COPY (SELECT 1 AS id) TO '{plain}/a.parquet';
            COPY INTO t FROM '{plain}' FILEFORMAT = PARQUET""",
    )
    for source in "", "/s", "/s/p=1", "/s/*/*.parquet":
        copy = f"COPY INTO t FROM '{warehouse}{source}' FILEFORMAT = PARQUET"
        assert "is a Delta table" in run_silt(store, warehouse, copy).stderr
