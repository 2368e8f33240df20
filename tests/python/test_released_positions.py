"""Loads go on from the positions that release 0.1.0 stored.

It wrote released/positions by ingesting the two logs below into ops.api and ops.meter with the id
'live', and by a COPY INTO sales of exports/a.json.
"""

import shutil
from pathlib import Path

import pytest

WRITTEN_IN = "/tmp/silt-fixture"
PREAMBLE = "# one of many lines of licence text\n" * 150 + "id\n"


def records(numbers):
    return "".join(f'{{"id":{n}}}\n' for n in numbers)


@pytest.fixture(autouse=True)
def released(shell, tmp_path):
    shutil.copytree(Path(__file__).parent / "released" / "positions", shell.warehouse)
    for file in (shell.warehouse / "sales" / "_delta_log").iterdir():
        file.write_text(file.read_text().replace(WRITTEN_IN, str(tmp_path)))


def ingest(shell, table, source, *arguments):
    done = shell.call("ingest", table, source, "--app-id", "live", *arguments)
    assert done.returncode == 0, done.stderr
    return [n for (n,) in shell.rows(f"SELECT id FROM {table} ORDER BY id")]


def test_an_ingest_resumes_through_a_rotation(shell, tmp_path):
    (tmp_path / "api.log.2").write_text(records([-1] * 600))
    (tmp_path / "api.log.1").write_text(records(range(610)))
    (tmp_path / "api.log").write_text(records(range(610, 620)))
    for _ in range(2):
        assert ingest(shell, "ops.api", tmp_path / "api.log") == list(range(620))


def test_an_ingest_resumes_among_files_with_one_long_preamble(shell, tmp_path):
    for suffix, rows in (".2", "1\n2\n"), (".1", "3\n"), ("", "4\n5\n"):
        (tmp_path / f"meter.csv{suffix}").write_text(PREAMBLE + rows)
    for _ in range(2):
        loaded = ingest(shell, "ops.meter", tmp_path / "meter.csv", "--option", "comment=#")
        assert loaded == [1, 2, 3, 4, 5]


def test_copy_into_knows_its_files(shell, tmp_path):
    exports = tmp_path / "exports"
    exports.mkdir()
    (exports / "a.json").write_text(records([1]))
    (exports / "b.json").write_text(records([2]))
    shell.run(f"COPY INTO sales FROM '{exports}' FILEFORMAT = JSON")
    assert shell.rows("SELECT id FROM sales ORDER BY id") == [(1,), (2,)]
