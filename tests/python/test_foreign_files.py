"""Every codec and encoding of Parquet can be queried, changed and compacted."""

import datetime as dt
from decimal import Decimal

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import silt
from support import by_path, data_files

COUNT = 5000


def rows(first):
    ids = range(first, first + COUNT)
    return pa.table(
        {
            "id": ids,
            "i": pa.array([n if n % 7 else None for n in ids], pa.int32()),
            "x": [n / 4 for n in ids],
            "b": [n % 3 == 0 for n in ids],
            "s": [f"text {n % 100} of some length" for n in ids],
            "m": pa.array([Decimal(n) / 100 for n in ids], pa.decimal128(20, 2)),
            "ts": [dt.datetime(2024, 1, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=n) for n in ids],
            "l": [[{"a": n}] * (n % 3) if n % 5 else None for n in ids],
            "kv": pa.array([[("k", n)] for n in ids], pa.map_(pa.string(), pa.int64())),
        }
    )


def check(table, vectors):
    db, name = silt.connect(warehouse=table.parent / "warehouse"), by_path(table)
    expected = rows(0).to_pylist() + rows(COUNT).to_pylist()
    db.sql(f"ALTER TABLE {name} SET TBLPROPERTIES ('delta.enableDeletionVectors' = '{vectors}')")

    def select(condition):
        return db.sql(f"FROM {name} WHERE {condition} ORDER BY id").to_arrow().to_pylist()

    assert select("true") == expected
    assert select("i > 4000 AND b") == [r for r in expected if (r["i"] or 0) > 4000 and r["b"]]
    db.sql(f"DELETE FROM {name} WHERE id % 1000 = 1 AND id < {COUNT}")
    db.sql(f"UPDATE {name} SET x = -1 WHERE i = 4100")
    expected[4100]["x"] = -1
    expected = [r for r in expected if r["id"] % 1000 != 1 or r["id"] >= COUNT]
    assert select("id > 10") == [r for r in expected if r["id"] > 10]
    db.sql(f"OPTIMIZE {name}" + (" ZORDER BY (x)" if vectors else ""))
    assert select("true") == expected


@pytest.mark.parametrize(
    ("codec", "vectors"),
    [("LZ4", True)]
    + [(codec, False) for codec in ("UNCOMPRESSED", "GZIP", "BROTLI", "ZSTD", "LZ4", "LZ4_RAW")],
)
def test_codecs_of_delta_rs(tmp_path, codec, vectors):
    properties = deltalake.WriterProperties(compression=codec, max_row_group_size=3000)
    for first in 0, COUNT:
        deltalake.write_deltalake(
            tmp_path / "t", rows(first), mode="append", writer_properties=properties
        )
    check(tmp_path / "t", vectors)


def encoded(encoding, *columns):
    return {"use_dictionary": False, "column_encoding": dict.fromkeys(columns, encoding)}


@pytest.mark.parametrize(
    "options",
    [
        encoded("BYTE_STREAM_SPLIT", "x"),
        encoded("BYTE_STREAM_SPLIT", "id", "i", "m", "ts"),
        encoded("DELTA_BINARY_PACKED", "id", "i", "ts"),
        encoded("DELTA_BYTE_ARRAY", "s"),
        encoded("DELTA_BYTE_ARRAY", "m"),
        encoded("DELTA_LENGTH_BYTE_ARRAY", "s"),
        encoded("RLE", "b"),
        {"data_page_version": "2.0", "compression": "lz4"},
    ],
    ids=str,
)
def test_encodings_of_pyarrow(tmp_path, options):
    table = tmp_path / "t"
    table.mkdir()
    for first in 0, COUNT:
        pq.write_table(rows(first), table / f"{first}.parquet", row_group_size=3000, **options)
    silt.connect(warehouse=tmp_path / "warehouse").sql(f"CONVERT TO DELTA parquet.`{table}`")
    check(table, vectors=True)


def test_a_damaged_lz4_file_is_named_once(shell, tmp_path):
    properties = deltalake.WriterProperties(compression="LZ4")
    deltalake.write_deltalake(tmp_path / "t", rows(0), writer_properties=properties)
    [file] = data_files(tmp_path / "t")
    content = file.read_bytes()
    file.write_bytes(content[:4] + b"\xff" * 200 + content[204:])
    assert shell.error(f"SELECT sum(id) FROM {by_path(tmp_path / 't')}").count(file.name) == 1
