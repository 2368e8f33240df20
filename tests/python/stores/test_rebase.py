"""A statement that other commits overtake ends as if it had been run afresh after them."""

import json
import os
import random
from collections import Counter

import deltalake
import pyarrow as pa
import pytest
import silt
from silt.exceptions import DeltaError

from stores import proxy as faults
from stores.helpers import on

FIRST_SEED = int(os.environ.get("SILT_FIRST_SEED", 0))
SEEDS = int(os.environ.get("SILT_SEEDS", 24))
FEATURES = ["enableDeletionVectors", "enableChangeDataFeed", "enableRowTracking"]
VECTORS = "TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')"
ROWS = "SELECT id, id % 7 AS n, ['a b', 'c%20', 'd'][id % 3] AS p FROM range({}, {})"
TIMELESS = "* EXCEPT (_commit_version, _commit_timestamp)"


def rows(db, query):
    return Counter(tuple(row.values()) for row in db.sql(query).to_pylist())


def latest(db):
    return db.sql("DESCRIBE HISTORY t LIMIT 1").to_pylist()[0]


class Race:
    """Runs a statement on t. Each time that it is about to commit, others get there first."""

    def __init__(self, store, proxy, setup):
        self.url, self.proxy, self.options = store.new_url(), proxy, store.options
        self.others = silt.connect(self.url, storage_options=store.options)
        self.db = silt.connect(self.url, storage_options=store.behind(proxy).options)
        self.others.sql(setup)
        self.offered = []
        self.winners = []
        proxy.add(self.overtake, "PUT", self.url.rsplit("/", 1)[1] + "/t/_delta_log/0")

    def overtake(self, proxy, exchange):
        if exchange.path.endswith(".json"):
            actions = map(json.loads, exchange.body.splitlines())
            self.offered.append({action["add"]["path"] for action in actions if "add" in action})
            if self.waiting:
                self.winners.append(self.waiting.pop(0))
                self.others.sql(self.winners[-1])
        faults.forward(proxy, exchange)

    def run(self, statement, *winners):
        self.waiting = list(winners)
        return self.db.sql(statement)

    def kept_work(self):
        return len(self.offered) > 1 and bool(self.offered[0] & self.offered[-1])


def condition(rng):
    low = rng.randrange(50)
    return rng.choice([f"t.id % {rng.randint(2, 4)} = 0", f"t.id BETWEEN {low} AND {low + 20}"])


def long_statement(rng):
    low = rng.randrange(50)
    merge = f"MERGE INTO t USING ({ROWS.format(low, low + 30)}) s ON t.id = s.id "
    update, insert = (
        "WHEN MATCHED THEN UPDATE SET n = t.n + 100 ",
        "WHEN NOT MATCHED THEN INSERT * ",
    )
    return rng.choice(
        [
            f"UPDATE t SET n = n + 100 WHERE {condition(rng)}",
            f"UPDATE t SET p = 'moved' WHERE {condition(rng)}",
            f"DELETE FROM t WHERE {condition(rng)} AND n < 5",
            "DELETE FROM t WHERE p = 'd'",
            "INSERT INTO t REPLACE WHERE p = 'd' VALUES (200, 0, 'd')",
            "INSERT INTO t REPLACE WHERE n = 3 VALUES (200, 3, 'd')",
            "INSERT OVERWRITE t VALUES (200, 0, 'd')",
            merge + update + insert,
            merge + "WHEN MATCHED AND t.n > 3 THEN DELETE " + update + insert,
            merge + "WHEN MATCHED THEN DELETE WHEN NOT MATCHED AND s.n > 2 THEN INSERT *",
            merge + insert,
            merge + update + insert + "WHEN NOT MATCHED BY SOURCE AND t.n < 3 THEN DELETE",
            "OPTIMIZE t",
            "OPTIMIZE t ZORDER BY (n, id)",
            "ALTER TABLE t ADD COLUMN q INT DEFAULT 7",
        ]
    )


def winner(rng):
    key = rng.randrange(70)
    return rng.choice(
        [
            f"UPDATE t SET n = n + 1 WHERE id IN ({key}, {key + 1}, {key + 9})",
            f"UPDATE t SET id = id + 1000 WHERE id = {key}",
            f"DELETE FROM t WHERE id IN ({key}, {key + 2})",
            f"MERGE INTO t USING ({ROWS.format(key, key + 12)}) s ON t.id = s.id "
            "WHEN NOT MATCHED THEN INSERT *",
            rng.choice(["OPTIMIZE t", "RESTORE TABLE t TO VERSION AS OF 3"]),
        ]
    )


@on("minio")
def test_the_result_is_that_of_a_later_run(store, proxy, tmp_path):
    kept = 0
    for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
        rng = random.Random(seed)
        features = [feature for feature in FEATURES if rng.random() < 0.6]
        properties = "".join(f", 'delta.{feature}' = 'true'" for feature in features)
        setup = f"""CREATE TABLE t {rng.choice(["", "PARTITIONED BY (p)"])}
                    TBLPROPERTIES ('delta.isolationLevel' = 'Serializable'{properties})
                    AS {ROWS.format(0, 20)};
                    INSERT INTO t {ROWS.format(20, 40)}; INSERT INTO t {ROWS.format(40, 60)};
                    INSERT INTO t {ROWS.format(90, 95)}; DELETE FROM t WHERE id = 30"""
        statement = long_statement(rng)
        race = Race(store, proxy, setup)
        race.run(statement, *(winner(rng) for _ in range(rng.randint(1, 3))))
        kept += race.kept_work()

        afresh = silt.connect(tmp_path / str(seed))
        afresh.sql(";".join([setup, *race.winners, statement]))
        story = f"seed {seed}: {features} {statement} after {race.winners}"
        assert rows(race.others, "FROM t") == rows(afresh, "FROM t"), story
        if "enableRowTracking" in features:
            ids = "SELECT coalesce(__silt_stored_id, __silt_base_id + __silt_row) FROM t"
            assert set(rows(race.others, ids).values()) <= {1}, story
        ours, theirs = latest(race.others), latest(afresh)
        if statement.startswith("OPTIMIZE") or ours["version"] != theirs["version"]:
            assert statement.startswith("OPTIMIZE"), story
            continue
        for name, value in dict(theirs["operationMetrics"]).items():
            if "Rows" in name and "Copied" not in name and name != "numOutputRows":
                assert dict(ours["operationMetrics"])[name] == value, f"{name}, {story}"
        if "enableChangeDataFeed" in features:
            feed = f"SELECT {TIMELESS} FROM table_changes('t', {ours['version']})"
            assert rows(race.others, feed) == rows(afresh, feed), story
    assert kept >= SEEDS / 3


@on("minio")
@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE t SET n = -1 WHERE id < 50",
        f"MERGE INTO t USING ({ROWS.format(0, 50)}) s ON t.id = s.id "
        "WHEN MATCHED THEN UPDATE SET n = -1",
    ],
)
def test_writers_of_different_rows_of_one_file_both_commit(store, proxy, statement):
    race = Race(store, proxy, f"CREATE TABLE t {VECTORS} AS {ROWS.format(0, 100)}")
    race.db.sql("SET conflict_retries = 0")
    race.run(statement, "UPDATE t SET n = -2 WHERE id = 70", "DELETE FROM t WHERE id = 71")
    assert race.kept_work()
    counts = "SELECT count_if(n = -1), count_if(n = -2), count(*) FROM t"
    assert rows(race.others, counts) == {(50, 1, 99): 1}
    table = deltalake.DeltaTable(race.url + "/t", storage_options=race.options)
    ids = deltalake.QueryBuilder().register("t", table).execute("SELECT id FROM t").read_all()
    assert sorted(pa.table(ids)["id"].to_pylist()) == [i for i in range(100) if i != 71]


@on("minio")
def test_a_changed_result_is_a_conflict_where_no_retry_is_allowed(store, proxy):
    race = Race(store, proxy, f"CREATE TABLE t {VECTORS} AS {ROWS.format(0, 10)}")
    race.db.sql("SET conflict_retries = 0")
    with pytest.raises(DeltaError, match="a concurrent commit"):
        race.run("DELETE FROM t WHERE n = 3", "UPDATE t SET n = 3 WHERE id = 5")
    with pytest.raises(DeltaError, match="a concurrent commit"):
        race.run("DELETE FROM t WHERE n = 3", "UPDATE t SET n = 0 WHERE id = 5")
    assert rows(race.others, "SELECT count(*) FROM t") == {(10,): 1}


@on("minio")
def test_a_statement_whose_subquery_was_overtaken_runs_again(store, proxy):
    race = Race(store, proxy, f"CREATE TABLE t {VECTORS} AS {ROWS.format(0, 10)}")
    race.run(
        "DELETE FROM t WHERE id = (SELECT max(id) FROM t)", "UPDATE t SET id = 99 WHERE id = 0"
    )
    assert rows(race.others, "SELECT min(id), max(id) FROM t") == {(1, 9): 1}


@on("minio")
def test_zorder_keeps_its_files_when_rows_change(store, proxy):
    race = Race(store, proxy, f"CREATE TABLE t {VECTORS} AS {ROWS.format(0, 100)}")
    race.run("OPTIMIZE t ZORDER BY (n, id)", *(f"DELETE FROM t WHERE id = {i}" for i in range(5)))
    assert race.offered == 6 * race.offered[:1]
    assert rows(race.others, "SELECT min(id), count(*) FROM t") == {(5, 95): 1}


@on("minio")
@pytest.mark.parametrize("change", ["ADD CONSTRAINT c CHECK (n >= 0)", "ALTER n SET NOT NULL"])
def test_a_new_rule_is_checked_on_the_rows_that_overtake_it(store, proxy, change):
    setup = """CREATE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY, n INT);
               INSERT INTO t (n) VALUES (1)"""
    race = Race(store, proxy, setup)
    with pytest.raises(DeltaError, match="NULL"):
        race.run(f"ALTER TABLE t {change}", "INSERT INTO t (n) VALUES (NULL)")
    race.others.sql("DELETE FROM t WHERE n IS NULL")
    race.db.sql("SET conflict_retries = 0")
    race.run(f"ALTER TABLE t {change}", *3 * ["INSERT INTO t (n) VALUES (2)"])
    race.others.sql("INSERT INTO t (n) VALUES (3)")
    assert rows(race.others, "SELECT count(DISTINCT id), count(*) FROM t") == {(5, 5): 1}
