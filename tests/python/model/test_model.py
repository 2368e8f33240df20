"""Random statements on random tables, against a model.

SILT_MODEL_SEEDS=0:500 tries that range of seeds instead of the first few.
"""

import os
import random
from collections import Counter
from dataclasses import replace

import pytest
from conversation import Conversation, Refused
from support import Shell

from model.table import SERIAL, Step, Table

SEEDS = range(*map(int, os.environ.get("SILT_MODEL_SEEDS", "0:12").split(":")))
STEPS = 25
TRANSACTIONS = 6
FILTERS = 12
# The engine's own columns, from which other readers work out the same.
ROW_TRACKING = (
    "coalesce(__silt_stored_id, __silt_base_id + __silt_row), "
    "coalesce(__silt_stored_version, __silt_default_version)"
)


class Chosen:
    """Values that silt gives to rows: each row keeps its own, and no other ever gets it."""

    def __init__(self):
        self.by_id = {}

    def note(self, pairs):
        for key, value in pairs:
            assert value is not None
            assert self.by_id.setdefault(key, value) == value, f"row {key} got another value"
        assert len(set(self.by_id.values())) == len(self.by_id), "a value was given out twice"


class Run:
    def __init__(self, silt, seed):
        self.silt = silt
        self.table = Table(random.Random(seed))
        self.serials = Chosen()
        self.row_ids = Chosen()

    def take(self, step):
        print(step.sql + ";")
        if step.refusal:
            with pytest.raises(Refused, match=step.refusal):
                self.silt.rows(step.sql)
        else:
            self.silt.rows(step.sql)
        self.check(step)

    def take_transaction(self, session):
        """In another session, while this one reads and perhaps appends."""
        table, before = self.table, self.table.state
        steps, commit = table.transaction()
        session.rows("BEGIN")
        for step in steps:
            print(f"-- in the transaction\n{step.sql};")
            session.rows(step.sql)
            assert set(session.rows("SELECT id FROM t")) == {
                (row["id"],) for row in step.after.rows
            }
        assert self.silt.records("FROM t") == before.records(before.rows)
        if races := table.chance(0.4):
            self.take(table.insert())
        if table.chance(0.1):
            session.rows("ROLLBACK")
            return self.check(Step("", table.state))
        try:
            session.rows("COMMIT")
        except Refused as refusal:
            assert races and "run the transaction again" in str(refusal)
            return self.check(Step("", table.state))
        schema, appended = commit.after.schema, table.state.rows[len(before.rows) :]
        rows = commit.after.rows + tuple(row | schema.read(row) for row in appended)
        return self.check(replace(commit, after=replace(commit.after, rows=rows)))

    def check(self, step):
        version = self.silt.rows("DESCRIBE HISTORY t LIMIT 1")[0][0]
        before, is_new = self.table.state, version not in self.table.versions
        assert not (is_new and step.refusal)
        if SERIAL in step.after.schema.parts:
            self.serials.note(self.silt.rows("SELECT id, serial FROM t"))
            assert all(value <= 7 and value % 2 for value in self.serials.by_id.values())
        after = replace(step.after, rows=self.completed(step.after.rows, version))
        self.table.state = after
        self.table.versions.setdefault(version, after)

        assert self.silt.records("FROM t") == after.records(after.rows)
        if self.table.versions[0].has("RowTracking"):
            self.check_row_tracking(after)
        if is_new and before and before.has("ChangeDataFeed") and after.has("ChangeDataFeed"):
            self.check_feed(step, version, before, after)

    def completed(self, rows, version):
        return tuple(
            row
            | {"serial": self.serials.by_id.get(row["id"]), "version": row["version"] or version}
            for row in rows
        )

    def check_row_tracking(self, state):
        tracked = self.silt.rows(f"SELECT id, {ROW_TRACKING} FROM t")
        self.row_ids.note((key, row_id) for key, row_id, _ in tracked)
        versions = {row["id"]: row["version"] for row in state.rows}
        assert {key: version for key, _, version in tracked} == versions

    def check_feed(self, step, version, before, after):
        if step.changes is None and before.schema != after.schema:
            return  # The removed rows may not fit the restored columns.
        feed = self.silt.records(
            "SELECT * EXCEPT (_commit_version, _commit_timestamp) "
            f"FROM table_changes('t', {version}, {version})"
        )
        if step.changes is None:
            rows = before.records(before.rows)
            for (*record, (_, kind)), count in feed.items():
                rows[tuple(record)] += {"insert": count, "delete": -count}[kind]
            assert rows == after.records(after.rows)
        else:
            expected = Counter()
            for kind, rows in step.changes.items():
                expected += after.records(self.completed(rows, version), _change_type=kind)
            assert feed == expected

    def check_versions(self):
        for version, state in self.table.versions.items():
            table = f"t VERSION AS OF {version}"
            assert self.silt.records(f"FROM {table}") == state.records(state.rows), table

    def check_filter(self):
        version, state = self.table.random.choice(list(self.table.versions.items())[-10:])
        condition = self.table.condition(state=state)
        query = f"SELECT id FROM t VERSION AS OF {version} WHERE {condition.sql} ORDER BY id"
        expected = sorted((row["id"],) for row in state.rows if condition.holds(row))
        for skipping, pushdown in (False, False), (False, True), (True, False), (True, True):
            sql = f"SET file_skipping = {skipping}; SET filter_pushdown = {pushdown}; {query}"
            assert self.silt.rows(sql) == expected, sql

    def check_vacuum(self):
        self.silt.rows("SET retention_check = false; VACUUM t RETAIN 0 HOURS")
        state = self.table.state
        assert self.silt.records("FROM t") == state.records(state.rows)
        assert self.silt.rows("SELECT count(*) FROM t") == [(len(state.rows),)]


@pytest.mark.parametrize("seed", SEEDS)
def test_silt_agrees_with_the_model(seed, tmp_path):
    with Conversation(Shell(tmp_path)) as silt:
        run = Run(silt, seed)
        run.take(run.table.create())
        for _ in range(STEPS):
            run.take(run.table.next_step())
        silt.close()
        run.check_versions()
        for _ in range(FILTERS):
            run.check_filter()
        run.check_vacuum()


@pytest.mark.parametrize("seed", SEEDS)
def test_transactions_agree_with_the_model(seed, tmp_path):
    with Conversation(Shell(tmp_path)) as silt, Conversation(Shell(tmp_path)) as session:
        run = Run(silt, seed)
        run.take(run.table.create())
        for _ in range(TRANSACTIONS):
            run.take(run.table.next_step())
            run.take_transaction(session)
        run.check_versions()
        run.check_vacuum()
