"""One Spark session for the test run, bound to loopback, with executors in separate processes."""

import os
import shutil
import sys
import warnings

import pytest

# These JVMs are short-lived, so the C1 compiler and the serial garbage collector are fastest.
JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
LOG4J_CONFIG = """\
rootLogger.level = info
rootLogger.appenderRef.file.ref = file
appender.file.type = File
appender.file.name = file
appender.file.fileName = {path}
appender.file.layout.type = PatternLayout
appender.file.layout.pattern = %p %c: %m%n%ex
"""


def close_status_pages(session):
    """Stop the web UIs that a local cluster's master and workers start regardless of `spark.ui.enabled`."""
    read_field = session._jvm.org.apache.commons.lang3.reflect.FieldUtils.readField
    cluster = (
        getattr(getattr(session._jvm, "org.apache.spark.deploy.LocalSparkCluster$"), "MODULE$").get().get()
    )
    for role in ("master", "worker"):
        members = read_field(cluster, f"{role}RpcEnvs", True)
        for index in range(members.size()):
            endpoints = read_field(read_field(members.apply(index), "dispatcher", True), "endpointRefs", True)
            (member,) = (
                endpoint for endpoint in endpoints if endpoint.getClass().getSimpleName() == role.title()
            )
            read_field(member, f"org$apache$spark$deploy${role}${role.title()}$$webUi", True).stop()


@pytest.fixture(autouse=True)
def pyspark_warnings():
    """Ignore PySpark's warnings about the pandas version, which veu does not use with it, and unclosed sockets."""
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    warnings.filterwarnings("ignore", "unclosed", ResourceWarning)


@pytest.fixture(scope="session")
def spark_directory(tmp_path_factory):
    """Return the directory for all Spark output: logs, the event log, shuffles and broadcasts."""
    return tmp_path_factory.mktemp("spark")


@pytest.fixture(scope="session")
def spark(spark_directory):
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Spark needs Java 17, which is not installed.")
    import pyspark
    from pyspark.sql import SparkSession

    for name in ("events", "local", "home"):
        (spark_directory / name).mkdir()
    # Executors create their working directories and output under SPARK_HOME.
    for name in ("bin", "jars", "python"):
        (spark_directory / "home" / name).symlink_to(os.path.join(pyspark.__path__[0], name))  # noqa: PTH118
    (spark_directory / "home/RELEASE").touch()
    (spark_directory / "log4j2.properties").write_text(
        LOG4J_CONFIG.format(path=spark_directory / "spark.log")
    )
    java = f"{JVM_OPTIONS} -Dlog4j2.configurationFile={spark_directory / 'log4j2.properties'}"
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.master.rest.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.extraJavaOptions": java,
        "spark.executor.extraJavaOptions": java,
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": str(spark_directory / "events"),
        "spark.task.maxFailures": "1",
        "spark.locality.wait": "0",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "America/Sao_Paulo",
        "spark.sql.timeType.enabled": "true",
        "spark.sql.warehouse.dir": str(spark_directory / "warehouse"),
    }
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_HOME", str(spark_directory / "home"))
        patch.setenv("SPARK_LOCAL_DIRS", str(spark_directory / "local"))
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        session = SparkSession.builder.config(map=settings).getOrCreate()
    gateway = session.sparkContext._gateway
    with session:
        close_status_pages(session)
        yield session
    gateway.shutdown()
    gateway.proc.stdin.close()
    gateway.proc.wait(60)
