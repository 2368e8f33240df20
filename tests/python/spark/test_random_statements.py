"""Seeded random statements have the effect that they have in Spark, or silt refuses them.

SILT_FIRST_SEED and SILT_SEEDS choose the seeds. SILT_SPARK_OUTCOMES names a folder that keeps
Spark's side, so that comparing again does not start Spark.
"""

import json
import random
import re
import threading
from collections import Counter
from decimal import Decimal

import pytest
from conversation import Refused

from spark.judge import NEEDS_SPARK
from spark.known_differences import documented_difference
from spark.outcomes import SEEDS, story_of
from spark.random_statements import EVOLUTION, create_sql
from spark.values import replay_log, row_sql, type_sql

pytestmark = NEEDS_SPARK

# Of the statements that Spark takes.
MOST_REFUSED = 0.08
LIMIT_SECONDS = 10


class Table:
    """silt's side of a story. The seed picks features that must make no difference to the rows."""

    def __init__(self, talk, story, location, seed):
        self.talk, self.story, self.location = talk, story, location
        self.name = story["table"]
        self.random = random.Random(f"layout {seed}")
        self.properties = story["properties"] | {
            "enableDeletionVectors": self.random.choice(["true", "false"]),
            "enableRowTracking": self.random.choice(["true", "false", "false"]),
            "enableChangeDataFeed": self.random.choice(["true", "false", "false"]),
            "columnMapping.mode": self.random.choice(["none", "none", "name", "id"]),
            "checkpointInterval": 10,
        }
        self.generation = 0

    def ask(self, sql):
        """A statement that spins is killed, which fails the test, before it fills the memory."""
        limit = threading.Timer(LIMIT_SECONDS, lambda: self.talk.process.kill())
        limit.start()
        try:
            return self.talk.lines(sql)
        finally:
            limit.cancel()

    def reset(self, state):
        """Makes a new table that holds what Spark's does."""
        self.generation += 1
        self.folder = self.location / str(self.generation)
        self.created = create_sql(
            self.name, state["columns"], self.story["partitions"], self.folder, self.properties
        )
        self.ask(f"DROP TABLE IF EXISTS {self.name}; {self.created}")
        if state["rows"]:
            self.ask(f"INSERT INTO {self.name} VALUES {', '.join(state['rows'])}")
        assert shown(self.state()) == shown(state), self.created

    def state(self):
        columns, _ = replay_log(self.folder)
        lines = self.ask(f"SELECT * FROM {self.name}")
        rows = (row_sql(json.loads(line, parse_float=Decimal), columns) for line in lines)
        return {"columns": columns, "rows": sorted(rows)}

    def refusal(self, sql, settings):
        """Runs the statement, and gives silt's error if there is one."""
        if EVOLUTION in settings and self.random.random() < 0.5:
            sql = sql.replace(" ", " WITH SCHEMA EVOLUTION ", 1)
            settings = {key: value for key, value in settings.items() if key != EVOLUTION}
        script = [f"SET {key} = {value}" for key, value in settings.items()]
        script += [sql, *(f"RESET {key}" for key in settings)]
        try:
            self.ask("; ".join(script))
        except Refused as error:
            return str(error).split("\n", 1)[1].strip()
        return None


def shown(state):
    return [type_sql(state["columns"]), *state["rows"]]


def cause(message):
    """An error without its names and values."""
    words = re.sub(r"'[^']*'|\"[^\"]*\"|`[^`]*`|\d+", "_", message.splitlines()[0])
    return words.removeprefix("standard input, line _: ")[:110]


def verdict(story, step, before, error, after):
    """The kind of outcome, and its cause. The kind "wrong" fails the test."""
    if error and shown(after) != shown(before):
        return "wrong", "silt refused, but changed the table"
    if error:
        return ("both refuse", "") if step["error"] else ("silt refuses", cause(error))
    if shown(after) == shown(step["state"]):
        return ("same", "") if not step["error"] else ("Spark refuses, silt changes nothing", "")
    if difference := documented_difference(story, step, before, after):
        return "documented", difference
    return "wrong", "only Spark refuses" if step["error"] else "the tables differ"


def report(why, table, step, before, after):
    ours, theirs = Counter(shown(after)), Counter(shown(step["state"]))
    lines = [f"-- {why}", f"{table.created};", f"-- {type_sql(before['columns'])}"]
    lines += [f"-- before: {row}" for row in before["rows"]]
    lines += [f"SET {key} = {value};" for key, value in step["settings"].items()]
    lines += [f"{step['sql']};"]
    if step["error"]:
        lines += [f"-- Spark: {step['error']}"]
    lines += [f"-- only in Spark: {line}" for line in (theirs - ours).elements()]
    lines += [f"-- only in silt:  {line}" for line in (ours - theirs).elements()]
    return "\n".join(lines)


def compare(table):
    """Gives each statement's kind of outcome, its cause, and how to repeat it."""
    before = table.story["start"]
    table.reset(before)
    for step in table.story["steps"]:
        error = table.refusal(step["sql"], step["settings"])
        after = table.state()
        kind, why = verdict(table.story, step, before, error, after)
        yield kind, why, report(error or why, table, step, before, after)
        before = step["state"]
        if shown(after) != shown(before):
            table.reset(before)


@pytest.fixture(scope="module")
def tally():
    return Counter()


@pytest.mark.parametrize("seed", SEEDS)
def test_statements_do_what_they_do_in_spark(seed, talk, tmp_path, tally, request):
    story = story_of(seed, lambda: request.getfixturevalue("spark"))
    outcomes = list(compare(Table(talk, story, tmp_path, seed)))
    tally.update((kind, why) for kind, why, _ in outcomes)
    wrong = [text for kind, _, text in outcomes if kind == "wrong"]
    if wrong:
        pytest.fail("\n\n".join(wrong), pytrace=False)


def test_silt_refuses_little_that_spark_takes(tally):
    if not tally:
        pytest.skip("counts the outcomes of the test above")
    for (kind, why), count in sorted(tally.items()):
        print(f"{count:6} {count / tally.total():6.1%}  {kind}  {why}")
    refused = sum(count for (kind, _), count in tally.items() if kind == "silt refuses")
    assert refused <= MOST_REFUSED * (refused + tally["same", ""])
    assert tally["same", ""] >= tally.total() / 2
