"""Spark with Delta Lake, in one local process on loopback."""

import contextlib
import os
import sys
from pathlib import Path
from unittest import mock

import pytest
from conversation import records_of
from stores.servers import PEERS, maven_jars

NEEDS_SPARK = [pytest.mark.peers, pytest.mark.xdist_group("spark")]

JAVA_OPTIONS = "-XX:+UseSerialGC -Xmn512m -XX:ReservedCodeCacheSize=256m -Duser.timezone=UTC"
# The tables are tiny, so all of a short run's time goes into starting and compiling.
QUICK_COMPILER = "-XX:TieredStopAtLevel=1"
SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.ui.explainMode": "simple",
    "spark.databricks.delta.snapshotPartitions": "1",
}


class Judge:
    """Answers as a Conversation does."""

    def __init__(self, session):
        self.session = session
        self.logs = session._jvm.org.apache.spark.sql.delta.DeltaLog

    def forget(self):
        self.logs.clearCache()

    def run(self, sql):
        for statement in sql.split(";"):
            self.session.sql(statement)

    def records(self, sql):
        return records_of(self.session.sql(sql).toArrow())

    def read(self, location, **options):
        return self.session.read.format("delta").options(**options).load(str(location))

    def checksum_is_right(self, location):
        """Compares the latest version's checksum file with the state that the log gives."""
        snapshot = self.logs.forTable(self.session._jsparkSession, str(location)).snapshot()
        no_context = getattr(snapshot, "validateChecksum$default$1")()
        return snapshot.checksumOpt().isDefined() and snapshot.validateChecksum(no_context)


@contextlib.contextmanager
def start(folder, long_run=False):
    from pyspark.sql import SparkSession

    jars = maven_jars("spark", Path(__file__).with_name("pom.xml"))
    settings = SETTINGS | {
        "spark.driver.extraClassPath": f"{jars}/*",
        "spark.driver.extraJavaOptions": f"{JAVA_OPTIONS} {'' if long_run else QUICK_COMPILER}",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.local.dir": str(folder / "scratch"),
    }
    variables = {
        "JAVA_HOME": str(PEERS / "lib" / "jvm"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    with mock.patch.dict(os.environ, variables):
        session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    try:
        yield Judge(session)
    finally:
        session.stop()
