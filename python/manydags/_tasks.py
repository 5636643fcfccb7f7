"""Counts rows in Spark, and runs chains as the tasks of Spark or of an executor."""

from concurrent.futures import Executor
from functools import partial
from typing import Any

from . import _core
from ._keywords import Path, resolved
from .errors import Error, TaskError


def counted(frame: Any, keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The distinct rows of a Spark DataFrame, and the keywords that read their counts."""
    from pyspark.sql import functions

    def column(name: str) -> Any:
        return frame["`" + name.replace("`", "``") + "`"]

    dropped, given = keywords.get("drop") or [], keywords.get("count_column")
    dropped = [dropped] if isinstance(dropped, str) else dropped
    name = given or "count" + "_" * max(map(len, frame.columns)) * ("count" in map(str.lower, frame.columns))
    keys = [column(own) for own in frame.columns if own not in (name, *dropped)]
    total = functions.sum(column(given)) if given else functions.count(functions.lit(1))
    left = [own for own in dropped if own not in frame.columns]
    return frame.groupBy(*keys).agg(total.alias(name)).toArrow(), keywords | {"count_column": name, "drop": left}


def _run(rows: Any, keywords: dict[str, Any], study: Path | None, seed: int) -> str | Error:
    """A fault in the input is returned, so that Spark neither tries again nor wraps it."""
    try:
        return _core.ReadTable(rows, resolved(keywords | {"seed": seed}, study)).learn(False, None).text()
    except Error as error:
        return error


def run_tasks(executor: Any, tasks: int, rows: Any, keywords: dict[str, Any], study: Path | None) -> _core.Fitted:
    """Merges one run for each of the seeds from `seed` on."""
    first, task = keywords.get("seed") or 1, partial(_run, rows, {"method": "mcmc"} | keywords, study)
    seeds = range(first, first + tasks)
    if not isinstance(executor, Executor) and not hasattr(executor, "sparkContext"):
        raise TypeError("`executor` must be a concurrent.futures executor or a SparkSession")
    try:
        if isinstance(executor, Executor):
            texts = list(executor.map(task, seeds))
        else:
            texts = executor.sparkContext.parallelize(seeds, tasks).map(task).collect()
    except Exception as error:
        raise TaskError(f"a task was lost, so there is no result: {str(error).strip()[:500]}") from error
    runs = []
    for text in texts:
        if isinstance(text, Error):
            raise text
        runs.append(_core.Fitted(text))
    return _core.merge(runs)
