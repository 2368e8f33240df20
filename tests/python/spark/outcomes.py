"""What Spark makes of each seed's statements. Nothing here depends on silt.

`python -m spark.outcomes` fills the folder SILT_SPARK_OUTCOMES for a long run.
"""

import json
import logging
import os
import re
import tempfile
from pathlib import Path
from urllib.parse import unquote

import pyarrow.parquet as pq

from spark import judge
from spark.random_statements import Author, create_sql
from spark.values import replay_log, row_sql

STATEMENTS_PER_SEED = 25
FIRST_SEED = int(os.environ.get("SILT_FIRST_SEED", 0))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("SILT_SEEDS", 2)))
KEPT = os.environ.get("SILT_SPARK_OUTCOMES")

# Work that changes no row. Checksums stay, since they spare Spark a query for the metadata.
THRIFT = {
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.subexpressionElimination.enabled": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.lightweightPlanChangeValidation": "false",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.maxPlanStringLength": "0",
    "spark.sql.parquet.compression.codec": "none",
    "spark.sql.files.openCostInBytes": "1",
    "spark.databricks.delta.stats.collect": "false",
    "spark.databricks.delta.stats.skipping": "false",
    "spark.databricks.delta.history.metricsEnabled": "false",
    "spark.databricks.delta.merge.materializeSource": "none",
    "spark.databricks.delta.merge.repartitionBeforeWrite.enabled": "false",
}


def state_of(location):
    """Read without Spark, whose query would cost as much as the statement did."""
    columns, files = replay_log(location)
    rows = []
    for file in files:
        partition = {name: text or None for name, text in file["partitionValues"].items()}
        stored = pq.ParquetFile(location / unquote(file["path"])).read(use_threads=False)
        rows += [row_sql(row | partition, columns) for row in stored.to_pylist()]
    return {"columns": columns, "rows": sorted(rows)}


def refusal(session, statement):
    """Runs the statement, and gives Spark's error if there is one."""
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    for key, value in statement.settings.items():
        session.conf.set(key, value)
    try:
        session.sql(statement.sql)
    except (PySparkException, Py4JJavaError) as error:
        text = str(error)
        return " ".join((re.findall(r"\[[A-Z_.]{8,}\].*", text) or [text])[-1].split())[:400]
    finally:
        for key in statement.settings:
            session.conf.unset(key)
    return None


def record(spark, seed):
    logging.getLogger("SQLQueryContextLogger").disabled = True
    session = spark.session.newSession()
    for key, value in THRIFT.items():
        session.conf.set(key, value)
    author = Author(seed)
    properties = {"enableTypeWidening": str(author.widens).lower(), "checkpointInterval": 1000}
    story = {"table": author.table, "partitions": author.partitions, "properties": properties}
    with tempfile.TemporaryDirectory() as folder:
        session.sql(create_sql(author.table, author.columns, author.partitions, folder, properties))
        state = state_of(Path(folder))
        story |= {"start": state, "steps": []}
        for _ in range(STATEMENTS_PER_SEED):
            statement = author.next(state["columns"], len(state["rows"]))
            error = refusal(session, statement)
            state = state_of(Path(folder))
            story["steps"].append(vars(statement) | {"error": error, "state": state})
        session.sql(f"DROP TABLE {author.table}")
    spark.forget()
    return story


def story_of(seed, get_spark):
    """A seed's table, and each statement with Spark's error and the table's state after it."""
    if not KEPT:
        return record(get_spark(), seed)
    kept = Path(KEPT) / f"{seed}.json"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        partial = kept.with_suffix(".partial")
        partial.write_text(json.dumps(record(get_spark(), seed)))
        partial.rename(kept)
    story = json.loads(kept.read_text())
    author, state = Author(seed), story["start"]
    for step in story["steps"]:
        statement = author.next(state["columns"], len(state["rows"]))
        assert statement.sql == step["sql"], f"The generator has changed. Empty {KEPT}"
        step.update(vars(statement))
        state = step["state"]
    return story


if __name__ == "__main__":
    assert KEPT, "Name a folder in SILT_SPARK_OUTCOMES"
    with tempfile.TemporaryDirectory() as work, judge.start(Path(work), long_run=True) as running:
        for seed in SEEDS:
            story_of(seed, lambda: running)
