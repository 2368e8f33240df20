"""The package in a process: the GIL, signals, threads, fork, exit, memory and other libraries."""

import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
import silt
from support import data_files

ENDLESS = "SELECT sum(hash(range)) AS n FROM range(1000000000000000)"


def command(program, *arguments):
    prelude = f"import os, sys, threading, time\nENDLESS = {ENDLESS!r}\n"
    return [sys.executable, "-c", prelude + textwrap.dedent(program), *map(str, arguments)]


def run(program, *arguments):
    done = subprocess.run(command(program, *arguments), capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_tables_and_sql_need_no_other_library(tmp_path):
    program = """
        import silt
        silt.write_deltalake(sys.argv[1], silt.sql("SELECT ? AS id", [7]))
        table = silt.DeltaTable(sys.argv[1])
        table.update(new_values={"id": 8})
        print(table.schema().fields[0].name, repr(table.scan()).split()[2])
        print({"pyarrow", "pandas", "numpy", "polars"} & set(sys.modules))
    """
    assert run(program, tmp_path) == "id 8\nset()"


BESIDE_OTHERS = """
    for name in sys.argv[2:]:
        __import__(name)
    import deltalake, duckdb, polars, pyarrow, pyarrow.parquet, silt
    rows = duckdb.sql("SELECT range AS id FROM range(5)").to_arrow_table()
    silt.write_deltalake(sys.argv[1], rows)
    deltalake.write_deltalake(sys.argv[1], polars.DataFrame(rows), mode="append")
    table = silt.DeltaTable(sys.argv[1])
    table.delete("id = 0")
    print(len(pyarrow.parquet.read_table(table.file_uris())), len(table.scan().to_polars()))
"""
OTHERS = ["pyarrow.parquet", "duckdb", "polars", "deltalake"]
IMPORT_ORDERS = [["silt", *OTHERS], [*OTHERS, "silt"]]


@pytest.mark.parametrize("order", IMPORT_ORDERS, ids=["first", "last"])
def test_import_order(tmp_path, order):
    assert run(BESIDE_OTHERS, tmp_path, *order) == "8 8"


def test_ctrl_c_interrupts_only_the_main_threads_work(tmp_path):
    # Each prompt comes from another thread while the call runs, so the GIL must be free too.
    program = """
        import pyarrow, silt
        main = threading.get_ident()

        def prompt():
            while sys._current_frames()[main].f_code.co_name not in ("call", "streamed"):
                time.sleep(0.01)
            print("ready", flush=True)

        def forever():
            yield pyarrow.table({"n": range(100000)})
            threading.Thread(target=prompt).start()
            while True:
                yield pyarrow.table({"n": [1]})

        def query():
            threading.Thread(target=prompt).start()
            silt.sql(ENDLESS)

        def streamed(rows):
            threading.Thread(target=prompt).start()
            for _ in pyarrow.RecordBatchReader.from_stream(rows):
                pass

        def gated():
            yield pyarrow.table({"n": [1]})
            started.set()
            gate.wait()
            yield pyarrow.table({"n": [2]})

        started, gate = threading.Event(), threading.Event()
        beside = threading.Thread(target=silt.write_deltalake, args=(sys.argv[2], gated()))
        beside.start()
        started.wait()
        rows = silt.sql("SELECT range FROM range(1000000000000000)")
        write = lambda: silt.write_deltalake(sys.argv[1], forever())
        for work in (query, write, lambda: streamed(rows)):
            try:
                work()
            except KeyboardInterrupt:
                print("interrupted", flush=True)
        gate.set()
        beside.join()
        print(silt.DeltaTable(sys.argv[2]).count(), silt.sql("SELECT 1 AS n").to_pylist())
    """
    arguments = command(program, tmp_path / "stopped", tmp_path / "beside")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as child:
        try:
            for _ in range(3):
                assert child.stdout.readline() == "ready\n"
                child.send_signal(signal.SIGINT)
                assert child.stdout.readline() == "interrupted\n"
            assert child.stdout.read() == "2 [{'n': 1}]\n"
            assert child.wait() == 0
        finally:
            child.kill()
    assert not silt.DeltaTable.is_deltatable(tmp_path / "stopped")
    assert data_files(tmp_path / "stopped") == []


def test_first_import_in_a_thread_that_ends():
    program = """
        def query():
            import silt
            print(silt.sql("SELECT 1 AS n").to_pylist()[0]["n"], end="", flush=True)

        def query_in_threads():
            for _ in range(3):
                thread = threading.Thread(target=query)
                thread.start()
                thread.join()
                time.sleep(0.05)  # Until its stack is free for the next.

        query_in_threads()
        if os.fork() == 0:
            query_in_threads()
            os._exit(0)
        assert os.wait()[1] == 0
        query()
    """
    assert run(program) == "1" * 7


def test_threads_share_a_table_and_a_connection(tmp_path):
    table = silt.DeltaTable.create(tmp_path / "t", pa.schema({"id": pa.int64()}))
    db = silt.connect(tmp_path)

    def work(number):
        silt.write_deltalake(table, pa.table({"id": [number]}), mode="append")
        assert number in table.to_pyarrow_table()["id"].to_pylist()
        return db.sql(
            "SELECT max(id) AS id FROM x", tables={"x": table.scan(predicate=f"id = {number}")}
        ).to_pylist()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(24))) == [[{"id": number}] for number in range(24)]
    assert (table.version(), table.count()) == (24, 24)


def test_fork(tmp_path):
    program = """
        import multiprocessing, silt
        path = sys.argv[1]
        silt.write_deltalake(path, silt.sql("SELECT 0 AS id"))
        table, db = silt.DeltaTable(path), silt.connect()
        half_read = db.sql("SELECT * FROM range(1000000000)")
        repr(table.scan(predicate="id = 0"))

        def child(number):
            row = silt.sql("SELECT ? AS id", [number])
            silt.write_deltalake(silt.DeltaTable(path), row, mode="append")
            assert "(1 row)" in repr(table.scan(predicate="id >= 0"))
            for inherited in (lambda: db.sql("SELECT 1"), half_read.__arrow_c_stream__):
                try:
                    inherited()
                except RuntimeError as error:
                    assert "forked" in str(error)
                else:
                    sys.exit(1)

        forking = multiprocessing.get_context("fork")
        children = [forking.Process(target=child, args=(n,)) for n in (1, 2, 3)]
        for each in children:
            each.start()
        for each in children:
            each.join()
        # Unlike those, this child runs the interpreter's whole shutdown.
        if os.fork() == 0:
            child(4)
            sys.exit()
        statuses = [each.exitcode for each in children]
        print(statuses, os.wait()[1], repr(db.sql("SELECT 1")).split()[-3])
    """
    assert run(program, tmp_path) == "[0, 0, 0] 0 1"
    assert sorted(silt.read(tmp_path).to_arrow()["id"].to_pylist()) == [0, 1, 2, 3, 4]


def test_exit_with_work_under_way(tmp_path):
    program = """
        import atexit
        atexit.register(lambda: silt.write_deltalake(sys.argv[1], silt.sql("SELECT 1 AS last")))
        import pyarrow, silt
        db = silt.connect()
        db.register("pieces", (pyarrow.table({"n": range(9000)}) for _ in range(1000)))
        half_read = pyarrow.RecordBatchReader.from_stream(db.sql("SELECT * FROM pieces"))
        half_read.read_next_batch()

        def repeat(path):
            while True:
                silt.write_deltalake(path, pyarrow.table({"n": [1]}), mode="append")
                wrote.set()

        wrote = threading.Event()
        threading.Thread(target=silt.sql, args=(ENDLESS,), daemon=True).start()
        threading.Thread(target=repeat, args=(sys.argv[2],), daemon=True).start()
        wrote.wait()
    """
    run(program, tmp_path / "at_exit", tmp_path / "daemon")
    assert silt.read(tmp_path / "at_exit").to_pylist() == [{"last": 1}]
    daemon = silt.DeltaTable(tmp_path / "daemon")
    assert daemon.count() == daemon.version() + 1


def test_a_stream_is_written_in_bounded_memory(tmp_path):
    program = """
        import pyarrow, silt
        text = bytes(range(256)) * 16

        def pieces():
            for number in range(1024):  # 4 MiB each, and none shares memory with another.
                yield pyarrow.table({"n": [number] * 1024, "text": [text] * 1024})

        silt.write_deltalake(sys.argv[1], pieces())
        print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
    """
    peak_bytes = int(run(program, tmp_path)) * 1024
    table = silt.DeltaTable(tmp_path)
    assert (table.version(), table.count()) == (0, 1024 * 1024)
    assert peak_bytes < 1 << 30
