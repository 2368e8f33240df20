"""Spark reads what a transaction of several statements has committed, and carries on from there."""

import pytest
from conversation import records_of
from support import by_path, quote

from spark.judge import NEEDS_SPARK

pytestmark = NEEDS_SPARK


@pytest.mark.parametrize("vectors", ["true", "false"])
def test_rows_feed_and_row_ids(vectors, spark, talk, tmp_path):
    location = tmp_path / "t"
    table = by_path(location)
    talk.rows(f"""
        CREATE TABLE {table} PARTITIONED BY (p) TBLPROPERTIES (
            'delta.enableDeletionVectors' = '{vectors}', 'delta.enableChangeDataFeed' = 'true',
            'delta.enableRowTracking' = 'true')
        AS SELECT id, 0 AS n, id % 2 AS p FROM range(6);
        BEGIN;
        INSERT INTO {table} VALUES (10, 0, 0), (12, 0, 0);
        UPDATE {table} SET n = n + 1 WHERE id IN (1, 2, 10);
        ALTER TABLE {table} ADD COLUMN note STRING;
        UPDATE {table} SET p = 5, note = 'moved' WHERE id = 1;
        DELETE FROM {table} WHERE id IN (2, 3, 12);
        COMMIT""")
    assert spark.records(f"SELECT * FROM {table}") == talk.records(f"FROM {table}")

    feed = spark.read(location, readChangeFeed=True, startingVersion=1)
    assert records_of(feed.toArrow()) == talk.records(f"FROM table_changes({quote(location)}, 1)")
    assert sorted((row.id, row._change_type, row.n) for row in feed.collect()) == [
        (1, "update_postimage", 1),
        (1, "update_preimage", 0),
        (2, "delete", 0),
        (3, "delete", 0),
        (10, "insert", 1),
    ]

    select = f"SELECT id, _metadata.row_id, _metadata.row_commit_version AS version FROM {table}"
    before = {
        row.id: row.row_id for row in spark.session.sql(f"{select} VERSION AS OF 0").collect()
    }
    after = spark.session.sql(select).collect()
    assert {row.id: row.version for row in after} == {0: 0, 1: 1, 4: 0, 5: 0, 10: 1}
    for row in after:
        assert row.row_id == before[row.id] if row.id < 10 else row.row_id not in before.values()

    spark.run(f"DELETE FROM {table} WHERE id = 10")
    assert talk.rows(f"SELECT id FROM {table} ORDER BY id") == [(0,), (1,), (4,), (5,)]
