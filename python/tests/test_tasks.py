import os
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import pandas as pd
import pytest
from pyspark.sql import SparkSession

import manydags


@pytest.fixture(scope="module")
def spark():
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    options = {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
    session = SparkSession.builder.master("local[2]").config(map=options).getOrCreate()
    yield session
    session.stop()


def merged_locally(path):
    return manydags.merge(*(manydags.learn(path, method="mcmc", seed=seed) for seed in (5, 6))).arcs


def test_spark_counts_rows_and_runs_chains(spark, data):
    path = data / "coronary.csv"
    frame = spark.read.csv(str(path), header=True)
    assert manydags.learn(frame, executor=spark, tasks=2, seed=5).arcs.equals(merged_locally(path))
    with pytest.raises(manydags.SettingsError, match="nobody"):
        manydags.learn(frame, executor=spark, outcome="nobody")


def test_an_executor_runs_chains(data):
    path = data / "coronary.csv"
    with ThreadPoolExecutor(2) as pool:
        assert manydags.learn(pd.read_csv(path), executor=pool, tasks=2, seed=5).arcs.equals(merged_locally(path))


def test_a_lost_task_raises(data):
    with ProcessPoolExecutor(1, get_context("spawn"), os._exit, (1,)) as pool, pytest.raises(manydags.TaskError):
        manydags.learn(data / "coronary.csv", executor=pool)
