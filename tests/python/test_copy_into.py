"""COPY INTO: every value arrives exactly, each file once, or the message says what to do."""

import csv
import gzip
import io
import json
import random
import subprocess
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from support import SHARED, by_path, needs_shared, quote

COLUMNS = "(id BIGINT NOT NULL, day DATE, city STRING, price DECIMAL(8,2))"
ROWS = [(1, "2024-01-31", "北京", Decimal("1234.50")), (2, "2024-02-01", 'a, "b"', None)]
CSV = 'id,day,city,price\n1,2024-01-31,北京,1234.50\n2,2024-02-01,"a, ""b""",\n'
JSON = (
    '{"id":1,"day":"2024-01-31","city":"北京","price":1234.50}\n'
    '{"id":2,"day":"2024-02-01","city":"a, \\"b\\"","price":null}\n'
)
SEMICOLONS = 'id;day;city;price\n1;2024-01-31;北京;1234.50\n2;2024-02-01;"a, ""b""";\n'


def save(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def copy(source, kind, options="", table="t"):
    options = f" FORMAT_OPTIONS ({options})" if options else ""
    return f"COPY INTO {table} FROM {quote(source)} FILEFORMAT = {kind}{options}"


SAVED = {
    "CSV": {
        "clean": CSV,
        "byte order mark": "\ufeff" + CSV,
        "CRLF": CSV.replace("\n", "\r\n"),
        "CR": CSV.replace("\n", "\r"),
        "mixed line ends": CSV.replace("\n", "\r\n", 2),
        "no last line end": CSV[:-1],
        "blank lines": "\n" + CSV.replace("\n", "\n  \n\n"),
        "bare delimiters": CSV + ",,,\n,,,\n",
        "trailing delimiter": CSV.replace("\n", ",\n"),
        "semicolons": SEMICOLONS,
        "tabs": SEMICOLONS.replace(";", "\t"),
        "spaced out": SEMICOLONS.replace(";", "; "),
        "spaced header": CSV.replace("id,day,city,price", "id, day, city, price"),
        "hint for Excel": "sep=;\n" + SEMICOLONS,
        "title": "Sales by day, 2024\n\n" + CSV,
        "padded title": "Sales,,,\nday,Monday,,\n" + CSV,
        "case and order": 'PRICE ,City,"Day",ID\n1.2345e3,北京,2024/1/31,1.0\n'
        '"","a, ""b""",2024-02-01,+2\n',
        "gzip": gzip.compress(CSV.encode()),
        "gzip in members": gzip.compress(CSV[:25].encode()) + gzip.compress(CSV[25:].encode()),
        "zstd": pa.compress(CSV.encode(), "zstd", asbytes=True),
        "GBK": (CSV.encode("gbk"), "'encoding' = 'GBK'"),
        "UTF-16": (CSV.encode("utf-16"), "'encoding' = 'UTF-16'"),
        "no header": (CSV.split("\n", 1)[1], "'header' = 'false'"),
        "comments": ("# it's \"odd\n" + CSV + "# end\n", "'comment' = '#'"),
        "skipped": ("id,day,city,price\n" + CSV, "'skipRows' = '1'"),
        "null word": (CSV.replace('",\n', '",n/a\n'), "'nullValue' = 'n/a'"),
        "backslashes": (CSV.replace('""b""', '\\"b\\"'), "'escape' = '\\\\'"),
        "European": (
            'id;day;city;price\n1;31.01.2024;北京;1.234,50\n2;01.02.2024;"a, ""b""";\n',
            "'dateFormat' = 'dd.MM.yyyy', 'decimal_separator' = ',', 'thousands' = '.'",
        ),
    },
    "JSON": {
        "clean": JSON,
        "byte order mark": "\ufeff" + JSON,
        "CRLF and blanks": JSON.replace("\n", "\r\n \r\n"),
        "no last line end": JSON[:-1],
        "case": JSON.replace('"id"', '"ID"', 1).replace('"city"', '"\\u0043ity"'),
        "missing key": JSON.replace(',"price":null', ""),
        "numbers as text": JSON.replace("1234.50", '"1234.50"'),
        "array": "[" + JSON.replace("\n", ",", 1) + "]",
        "indented": json.dumps([json.loads(line) for line in JSON.splitlines()], indent=2),
        "gzip": gzip.compress(JSON.encode()),
        "dates": (
            JSON.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"),
            "'dateformat' = '%m/%d/%Y'",
        ),
    },
}


@pytest.mark.parametrize("kind", SAVED)
def test_files_as_people_save_them_load_like_clean_ones(shell, tmp_path, kind):
    script = [f"CREATE TABLE t {COLUMNS}"]
    for name, saved in SAVED[kind].items():
        content, options = saved if isinstance(saved, tuple) else (saved, "")
        script.append(copy(save(tmp_path, name, content), kind, options))
        script.append(f"SELECT {quote(name)}, * FROM t ORDER BY id; TRUNCATE TABLE t")
    assert shell.rows(";".join(script)) == [(name, *row) for name in SAVED[kind] for row in ROWS]


REFUSED = [
    ("CSV", CSV + "x,,,\n", ["line 4", "column 'id' (bigint)", "'x'"]),
    ("CSV", CSV + '3,,"two\nlines",\n4,01/02/2024,,\n', ["line 6", "'01/02/2024'", "dateFormat"]),
    ("CSV", SEMICOLONS + "3;;;1,5\n", ["line 4", "'price'", "decimal_separator"]),
    ("CSV", CSV + "1.000,,,\n", ["line 4", "thousands"]),
    ("CSV", CSV + "3,,,1.005\n", ["line 4", "rounded"]),
    ("CSV", CSV + "3,,\n", ["line 4", "3 fields where 4"]),
    ("CSV", CSV + "3,,,,5\n", ["line 4", "5 fields where 4"]),
    ("CSV", CSV + '3,,"open,\n', ["line 4", "quote"]),
    ("CSV", CSV + '3,,"a"b,\n', ["line 4", "quote is out of place"]),
    ("CSV", CSV + ",,a,\n", ["line 4", "NOT NULL"]),
    ("CSV", CSV.encode("gbk"), ["line 2", "not UTF-8", "'encoding'"]),
    ("CSV", CSV.encode("utf-16"), ["UTF-16", "'encoding'"]),
    ("CSV", "id,town\n1,a\n", ["no column 'town'", "mergeSchema"]),
    ("CSV", "id,ID\n1,2\n", ["twice"]),
    ("CSV", "1,2024-01-31,a,1\n2,2024-01-31,a,1\n", ["none of the table's columns", "'header'"]),
    ("CSV", gzip.compress(CSV.encode())[:-12], ["compressed block"]),
    ("JSON", JSON + '{"id":1.5}\n', ["line 3", "column 'id'", "'1.5'"]),
    ("JSON", JSON + '{"id":9223372036854775808}\n', ["line 3", "column 'id'"]),
    ("JSON", JSON + '\n{"id":3,"town":"a"}\n', ["line 4", "no column 'town'"]),
    ("JSON", JSON + '{"a\\u0000b":3}\n', ["line 3", "no column 'a\\x00b'", "mergeSchema"]),
    ("JSON", JSON + '{"id":3,"id":4}\n', ["line 3", "twice"]),
    ("JSON", JSON + '{"id":3}{"id":4}\n', ["line 3", "malformed"]),
    ("JSON", JSON + '{"id":3,"city":"a', ["line 3", "malformed"]),
    ("JSON", JSON + '{"id":3,"city":oops}\n', ["line 3", "malformed"]),
    ("JSON", JSON + '{"id":3,"day":"2024-01-01T10:00:00"}\n', ["line 3", "column 'day'"]),
    ("JSON", '[{"id":1},\n{"id":2},\n', ["before its JSON array"]),
    ("CSV", "".join(sorted(CSV.splitlines(keepends=True))), ["may be a row", "skipRows"]),
    ("PARQUET", CSV, ["Parquet"]),
]


def test_what_does_not_fit_is_refused_with_its_place_and_cause(shell, tmp_path):
    shell.run(f"CREATE TABLE t {COLUMNS}")
    for number, (kind, content, parts) in enumerate(REFUSED):
        path = save(tmp_path, f"file{number}", content)
        message = shell.error(copy(path, kind))
        assert all(part in message for part in ["table 't'", str(path), *parts]), message
    assert shell.version("t") == 0
    assert not list(shell.warehouse.rglob("*.parquet"))


def random_csv(rng):
    """A file as Python's csv module writes it, its options, and the rows that the module reads."""
    quote, escape = rng.choice("\"'"), rng.choice([None, "\\"])
    sep = rng.choice([",", ";", "\t", " ", "||", " | ", "→"])
    pieces = ["a", "é", " ", ",", "|", "#", '"', "'", "\\", "\n", "\r\n", "\r", "\0", "n/a", sep]
    # The module knows only delimiters of one character, so this one stands in for ours.
    dialect = {"delimiter": "\1", "quotechar": quote, "escapechar": escape}
    dialect["doublequote"] = not escape
    text = io.StringIO()
    end = rng.choice(["\n", "\r\n"])
    for number in range(40):
        row = ["".join(rng.choices(pieces, k=rng.randrange(4))) for _ in range(2)]
        is_plain = all(value and not set(value) & set(" |\r\n\\" + quote + sep) for value in row)
        quoting = csv.QUOTE_NONE if is_plain else csv.QUOTE_ALL
        csv.writer(text, quoting=quoting, lineterminator=end, **dialect).writerow([number, *row])
    rows = [
        (int(number), *(None if value == "n/a" else value for value in values))
        for number, *values in csv.reader(io.StringIO(text.getvalue(), newline=""), **dialect)
    ]
    start = rng.choice(["", "\ufeff"]) + rng.choice(["", f"# {quote}{end}"]) + f"id\1a\1b{end}"
    options = {"sep": sep, "quote": quote, "escape": escape or quote}
    options |= {"comment": "#", "nullValue": "n/a"}
    return (start + text.getvalue()).replace("\1", sep), options, rows


def test_random_csv_reads_as_in_pythons_csv_module(shell, tmp_path):
    script, expected = ["CREATE TABLE t (id INT, a STRING, b STRING)"], []
    for seed in range(30):
        content, options, rows = random_csv(random.Random(seed))
        listed = ", ".join(f"'{key}' = {quote(value)}" for key, value in options.items())
        script.append(copy(save(tmp_path, f"{seed}.csv", content), "CSV", listed))
        script.append(f"SELECT {seed}, * FROM t ORDER BY id; TRUNCATE TABLE t")
        expected += [(seed, *row) for row in rows]
    assert shell.rows(";".join(script)) == expected


def test_csv_that_bends_the_rules_of_quoting(shell, tmp_path):
    values = {
        ' "a" ': "a",
        '  "a"': '  "a"',
        'a"b': 'a"b',
        '"a" "b,"': "a b,",
        "a|": "a|",
        "": None,
    }
    lines = "".join(f"{number}||{field}\n" for number, field in enumerate(values))
    shell.run("CREATE TABLE t (id INT, a STRING)")
    shell.run(copy(save(tmp_path, "bent", "id||a\n" + lines), "CSV", "'sep' = '||'"))
    assert shell.rows("SELECT * FROM t ORDER BY id") == list(enumerate(values.values()))
    broken = save(tmp_path, "broken", 'id||a\n1||"a"|b\n')
    assert "quote is out of place" in shell.error(copy(broken, "CSV", "'sep' = '||'"))
    assert "holds the quote" in shell.error(copy(broken, "CSV", "'sep' = '||', 'quote' = '|'"))


def test_every_type_is_read_exactly(shell, tmp_path):
    record = (
        '{"b":true,"i":-128,"f":1.5,"d":"NaN","m":12345678901234567890123456789012.345678,'
        '"raw":"AAH/","ts":"2024-03-10T12:00:00.000001+05:30","local":"2024-07-01 12:00:00",'
        '"ntz":"2024-07-01 12:00:00","s":{"A":[1,null],"m":{"k":{"x":2}}},'
        '"v":{"n":[1,"z"]},"text":{"a": 1}}'
    )
    path = save(tmp_path, "a.json", record + '\n{"s":null}\n{"s":{"a":[]}}\n')
    first, second, third = shell.records(
        f"""CREATE TABLE t (b BOOLEAN, i TINYINT, f FLOAT, d DOUBLE, m DECIMAL(38,6), raw BINARY,
              ts TIMESTAMP, local TIMESTAMP, ntz TIMESTAMP_NTZ, v VARIANT, text STRING,
              s STRUCT<a: ARRAY<INT>, m: MAP<STRING, STRUCT<x: INT>>>);
            SET TIME ZONE 'America/New_York'; {copy(path, "JSON")};
            SELECT b, i, f, isnan(d) AS nan, m, hex(raw) AS raw, epoch_us(ts) AS ts,
              epoch(local) AS local,
                   epoch(ntz) AS ntz, v, text, s FROM t"""
    )
    assert first == {
        "b": True,
        "i": -128,
        "f": 1.5,
        "nan": True,
        "raw": "0001FF",
        "m": Decimal("12345678901234567890123456789012.345678"),
        "ts": 1710052200000001,
        "local": 1719849600,
        "ntz": 1719835200,
        "v": {"n": [1, "z"]},
        "text": '{"a": 1}',
        "s": {"a": [1, None], "m": {"k": {"x": 2}}},
    }
    assert (second["s"], third["s"]) == (None, {"a": [], "m": None})


def test_nanoseconds_are_rounded_only_on_request(shell, tmp_path):
    path = save(tmp_path, "a.json", '{"ts":"1970-01-01T00:00:01.0000012Z"}\n')
    message = shell.error(f"CREATE TABLE t (ts TIMESTAMP); {copy(path, 'JSON')}")
    pattern = message.split("'timestampFormat' to ")[1].split()[0].rstrip(".")
    assert (
        shell.value(
            f"{copy(path, 'JSON', f'timestampFormat = {pattern}')}; SELECT epoch_us(ts) FROM t"
        )
        == 1000001
    )


def test_the_tables_rules_apply_record_by_record(shell, tmp_path):
    path = save(tmp_path, "a.json", '{"n":1}\n{"n":2,"note":null}\n{"n":3,"twice":6,"note":"x"}\n')
    assert shell.rows(
        f"""CREATE TABLE t (n INT, note STRING DEFAULT 'none',
            twice INT GENERATED ALWAYS AS (n * 2),
              id BIGINT GENERATED ALWAYS AS IDENTITY, CONSTRAINT small CHECK (n < 900));
            {copy(path, "JSON")};
            SELECT n, note, twice FROM t ORDER BY n; SELECT count(DISTINCT id) FROM t"""
    ) == [(1, "none", 2), (2, None, 4), (3, "x", 6), (3,)]
    message = shell.error(
        copy(save(tmp_path, "b.csv", "n\n" + "".join(f"{n}\n" for n in range(1000))), "CSV")
    )
    assert "line 902" in message
    assert "constraint small" in message


def test_lines_are_counted_across_chunks(shell, tmp_path):
    rows = "".join(f'{n},,"{"x" * 200}\n{n}",\n' for n in range(45_000))
    path = save(tmp_path, "a.csv", "id,day,city,price\n" + rows)
    totals = "SELECT count(*), count_if(city = repeat('x', 200) || chr(10) || id) FROM t"
    assert shell.rows(f"CREATE TABLE t {COLUMNS}; {copy(path, 'CSV')}; {totals}") == [
        (45_000, 45_000)
    ]
    assert "line 90002" in shell.error(
        copy(save(tmp_path, "b.csv", path.read_text() + "x,,,\n"), "CSV")
    )


def test_parquet_goes_by_name_and_is_never_rounded(shell, tmp_path):
    good = tmp_path / "in [1]" / "day=2024-01-31" / "a.parquet"
    good.parent.mkdir(parents=True)
    pq.write_table(pa.table({"PRICE": [1.5, None], "id": pa.array([1, 2], pa.uint8())}), good)
    pq.write_table(pa.table({"id": [3.0, 4.0, 4.5]}), tmp_path / "bad.parquet")
    assert shell.rows(
        f"CREATE TABLE t {COLUMNS}; {copy(good.parents[1], 'PARQUET')}; SELECT * FROM t"
    ) == [
        (1, "2024-01-31", None, Decimal("1.5")),
        (2, "2024-01-31", None, None),
    ]
    assert "row 3: column 'id'" in shell.error(copy(tmp_path / "bad.parquet", "PARQUET"))


def test_merge_schema_adds_fields_in_the_commit_of_the_data(shell, tmp_path):
    save(tmp_path, "j/a.json", '{"id":1,"s":{"a":1}}\n')
    save(tmp_path, "j/b.json", '{"id":2,"s":{"a":2,"b":"x"},"seen":"2024-01-01T00:00:00Z"}\n')
    csv = save(tmp_path, "c.csv", "id,zip,score\n3,01234,1.5\n4,98765,2\n")
    pq.write_table(pa.table({"id": [5], "flag": [True]}), tmp_path / "d.parquet")
    merge = "'mergeSchema' = 'true'"
    shell.run(
        f"""CREATE TABLE t (id INT, s STRUCT<a: INT>); {copy(tmp_path / "j", "JSON", merge)};
            {copy(csv, "CSV")} COPY_OPTIONS ({merge});
            {copy(tmp_path / "d.parquet", "PARQUET", merge)}"""
    )
    assert shell.version("t") == 3
    assert [row[1] for row in shell.rows("DESCRIBE t")] == [
        "int",
        "struct<a:int,b:string>",
        "timestamp",
        "string",
        "double",
        "boolean",
    ]
    assert shell.rows("SELECT s.b, year(seen), zip, score, flag FROM t ORDER BY id") == [
        (None, None, None, None, None),
        ("x", 2024, None, None, None),
        (None, None, "01234", 1.5, None),
        (None, None, "98765", 2, None),
        (None, None, None, None, True),
    ]


def test_each_file_is_loaded_once_whatever_else_happens_to_the_table(shell, tmp_path):
    location = tmp_path / "table"
    table = by_path(location)
    load = copy(tmp_path / "in" / "*.csv", "CSV", table=table)
    count = f"SELECT count(*) FROM {table}"
    save(tmp_path, "in/a.csv", "id\n1\n")
    shell.run(f"CREATE TABLE {table} (id BIGINT); {load}; {load}")
    write_deltalake(location, pa.table({"id": [9]}), mode="append")
    DeltaTable(location).create_checkpoint()
    for version in range(2):
        (location / "_delta_log" / f"{version:020}.json").unlink()
    save(tmp_path, "in/b.csv", "id\n2\n")
    assert shell.value(f"{load}; {count}") == 3

    save(tmp_path, "in/b.csv", "id\n2\n3\n")
    assert "b.csv' has changed" in shell.run(load).stderr
    assert shell.value(f"{load} COPY_OPTIONS ('force' = 'true'); {load}; {count}") == 6
    assert shell.value(f"CREATE OR REPLACE TABLE {table} (id BIGINT); {load}; {count}") == 3


def test_concurrent_loaders_share_the_files(shell, tmp_path):
    for number in range(20):
        save(tmp_path, f"in/{number}.json", f'{{"id":{number}}}\n' * 2000)
    shell.run("CREATE TABLE t (id INT)")
    patterns = ["*", "1*", "*", "?.json"]
    loaders = [
        subprocess.Popen(shell.command("-c", copy(tmp_path / "in" / p, "JSON"))) for p in patterns
    ]
    assert [loader.wait() for loader in loaders] == [0] * 4
    assert shell.rows("SELECT id, count(*) FROM t GROUP BY id ORDER BY id") == [
        (n, 2000) for n in range(20)
    ]


def test_mistaken_statements_are_refused(shell, tmp_path):
    path = save(tmp_path, "a.csv", CSV)
    assert "no file matches" in shell.error(
        f"CREATE TABLE t {COLUMNS}; {copy(tmp_path / '*.tsv', 'CSV')}"
    )
    assert "no option 'seperator'" in shell.error(copy(path, "CSV", "'seperator' = ';'"))
    short = save(tmp_path, "b.csv", "id,day\n1,04/03/25\n")
    assert "'04/03/25'" in shell.error(copy(short, "CSV", "'dateFormat' = 'dd/MM/yyyy'"))
    assert "no encoding 'klingon'" in shell.error(copy(path, "CSV", "'encoding' = 'klingon'"))


@needs_shared("data")
def test_the_request_log(shell):
    assert shell.rows(
        f"""CREATE TABLE t (id BIGINT NOT NULL, ts TIMESTAMP, day DATE, client STRING,
            method STRING,
              path STRING, status INT, bytes BIGINT) PARTITIONED BY (day);
            {copy(SHARED / "data/web_logs.jsonl", "JSON")};
            {copy(SHARED / "data/web_logs_backfill.csv", "CSV")};
            SELECT count(*), count(bytes), sum(bytes), count_if(CAST(ts AS DATE) = day) FROM t"""
    ) == [(10000, 9331, 2747282740, 10000)]
