"""Tables whose files were there before them."""

import shutil

import pytest
from support import by_path, quote

from spark.judge import NEEDS_SPARK

pytestmark = NEEDS_SPARK


def test_convert(spark, talk, tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    spark.session.sql(
        "SELECT id, timestamp_seconds(id) AS ts, named_struct('x', id / 2) AS s, array(id) AS l, "
        "CASE id WHEN 0 THEN 'a/b c' WHEN 1 THEN NULL ELSE '5%' END AS p FROM range(4)"
    ).write.partitionBy("p").parquet(str(ours))
    shutil.copytree(ours, theirs)
    convert = "CONVERT TO DELTA parquet.`{}` PARTITIONED BY (p STRING)"
    talk.rows(convert.format(ours))
    spark.run(convert.format(theirs))
    assert talk.rows(f"DESCRIBE {by_path(ours)}") == talk.rows(f"DESCRIBE {by_path(theirs)}")

    delete = "DELETE FROM {} WHERE id = 3 AND s.x > 1 AND ts > TIMESTAMP '1970-01-01 00:00:02'"
    spark.run(delete.format(by_path(ours)))
    talk.rows(delete.format(by_path(theirs)))
    rows = spark.records(f"SELECT * FROM {by_path(theirs)}")
    assert rows == talk.records(f"FROM {by_path(ours)}")
    assert rows.total() == 3


def test_shallow_clone(spark, talk, tmp_path):
    source, ours, theirs = (by_path(tmp_path / name) for name in ("a 源+source", "ours", "theirs"))
    talk.rows(
        f"CREATE TABLE {source} PARTITIONED BY (p) TBLPROPERTIES ('delta.enableDeletionVectors' = "
        "'true', 'delta.columnMapping.mode' = 'name', 'delta.enableRowTracking' = 'true') "
        f"AS SELECT id, 'x y' AS p FROM range(5); DELETE FROM {source} WHERE id = 1;"
        f"CREATE TABLE {ours} SHALLOW CLONE {source}"
    )
    spark.run(f"CREATE TABLE {theirs} SHALLOW CLONE {source}; DELETE FROM {ours} WHERE id = 2")
    talk.rows(f"DELETE FROM {theirs} WHERE id = 2")
    assert spark.records(f"SELECT * FROM {theirs}") == talk.records(f"FROM {ours}")
    assert talk.rows(f"SELECT id FROM {ours} ORDER BY id") == [(0,), (3,), (4,)]
    assert talk.rows(f"SELECT count(*) FROM {source}") == [(4,)]


@pytest.mark.parametrize("layout", ["PARTITIONED BY (p)", "CLUSTER BY (id)"])
def test_deep_clone_and_like(spark, talk, tmp_path, layout):
    source, copy, empty = (by_path(tmp_path / name) for name in ("source", "a 副+copy", "empty"))
    back_up = f"CREATE OR REPLACE TABLE {copy} DEEP CLONE {source}"
    talk.rows(
        f"CREATE TABLE {source} {layout} TBLPROPERTIES ('delta.enableDeletionVectors' = 'true', "
        "'delta.columnMapping.mode' = 'name', 'delta.enableRowTracking' = 'true', "
        "'delta.enableChangeDataFeed' = 'true') AS SELECT id, 'x y' AS p FROM range(5);"
        f"DELETE FROM {source} WHERE id = 1; {back_up}; CREATE TABLE {empty} LIKE {source};"
        f"DELETE FROM {source} WHERE id = 2; INSERT INTO {source} VALUES (7, 'z'); {back_up}"
    )
    assert spark.records(f"SELECT * FROM {copy}") == talk.records(f"FROM {source}")
    changes = f"SELECT id, _change_type FROM table_changes({quote(copy)}, 1)"
    assert spark.records(changes) == talk.records(changes)
    assert sorted(talk.rows(changes)) == [(2, "delete"), (7, "insert")]
    spark.run(f"DELETE FROM {copy} WHERE id = 3; INSERT INTO {empty} SELECT * FROM {copy}")
    assert talk.rows(f"SELECT id FROM {empty} ORDER BY id") == [(0,), (4,), (7,)]
    talk.rows(back_up)
    assert spark.records(f"SELECT * FROM {copy}") == talk.records(f"FROM {source}")
