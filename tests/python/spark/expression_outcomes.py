"""What Spark makes of each seed's expressions. Nothing here depends on silt.

`python -m spark.expression_outcomes` fills the folder SILT_SPARK_OUTCOMES for a long run.
"""

import json
import logging
import re
import tempfile
from pathlib import Path

from spark import judge
from spark.outcomes import KEPT, SEEDS, THRIFT
from spark.random_expressions import Author

EXPRESSIONS_PER_SEED = 500
AS_JSON = (
    "map('ignoreNullFields', 'false', 'timestampFormat', 'G y-MM-dd HH:mm:ss.SSSSSS xxxxx', "
    "'timestampNTZFormat', 'G y-MM-dd HH:mm:ss.SSSSSS', 'dateFormat', 'G y-MM-dd')"
)


def query_of(expression, ids):
    value = f"to_json(named_struct('id', id, 'type', typeof(v), 'value', v), {AS_JSON})"
    return (
        f"SELECT {value} FROM (SELECT id, {expression} AS v FROM t WHERE id IN ({str(ids)[1:-1]}))"
    )


def ask_spark(spark, zone, rows, cases):
    """For each case its rows as JSON, or whether Spark refuses it or fails on a value."""
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    logging.getLogger("SQLQueryContextLogger").disabled = True
    session = spark.session.newSession()
    settings = {"spark.sql.session.timeZone": zone, "spark.sql.datetime.java8API.enabled": "true"}
    for key, value in (THRIFT | settings).items():
        session.conf.set(key, value)
    # Over VALUES, Spark computes a query while it plans, and starts no job.
    values = ", ".join(f"({row.removeprefix('SELECT ')})" for row in rows)
    names = ", ".join(re.findall(r" AS (id|c_\w+)", rows[0]))
    table = session.sql(f"SELECT * FROM VALUES {values} AS t({names})")._jdf
    java = session._jsparkSession
    session._jvm.org.apache.spark.sql.classic.SparkSession.setActiveSession(java)
    java.createDataFrame(table.collectAsList(), table.schema()).createOrReplaceTempView("t")
    join = session._jvm.java.util.Objects.toString
    for case in cases:
        failure = "refuses"
        try:
            planned = java.sql(query_of(*case))
            failure = "fails"
            yield f"[{join(planned.collectAsList())[1:-1]}]"
        except (PySparkException, Py4JJavaError):
            yield failure


def story_of(seed, get_spark):
    """A seed's time zone, rows and cases, and Spark's answers."""
    author = Author(seed)
    question = author.zone, author.rows(), [author.next() for _ in range(EXPRESSIONS_PER_SEED)]
    if not KEPT:
        return *question, list(ask_spark(get_spark(), *question))
    kept = Path(KEPT) / f"expressions-{seed}.json"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps([question, list(ask_spark(get_spark(), *question))]))
    asked, answers = json.loads(kept.read_text())
    assert asked == json.loads(json.dumps(question)), f"The generator has changed. Empty {KEPT}"
    return *question, answers


if __name__ == "__main__":
    assert KEPT, "Name a folder in SILT_SPARK_OUTCOMES"
    with tempfile.TemporaryDirectory() as work, judge.start(Path(work), long_run=True) as running:
        for seed in SEEDS:
            story_of(seed, lambda: running)
