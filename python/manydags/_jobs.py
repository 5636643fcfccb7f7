"""What is done with a table."""

import os
import pathlib
from typing import Any

from . import _core
from ._frames import library_of, to_rows
from ._keywords import Path, progress_bar, resolved, spelled_arcs
from ._posterior import Posterior
from ._results import Result
from ._tasks import counted, run_tasks
from .errors import SettingsError

_VIEW = ("average", "razor", "top", "threads")


def learn(
    data: Any,
    *,
    study: Path | None = None,
    executor: Any = None,
    tasks: int = 4,
    progress: bool | None = None,
    **keywords: Any,
) -> Posterior:
    """Learns which networks could have produced a table.

    Args:
        data: A pandas, Polars, PyArrow, DuckDB or Spark frame, or one or more paths.
        study: A study file, which keywords override.
        executor: A `concurrent.futures` executor or a SparkSession, on which to run chains.
        tasks: With an executor, the number of runs to merge.
        progress: Whether to show a bar; by default, in a terminal or a notebook.
        **keywords: The flags of `manydags learn`, such as `tiers`, `require`, `outcome`, `effect`, `adjust`,
            `weights`, `type`, `seconds` and `seed`.
    """
    library = library_of(data)
    rows, keywords = counted(data, keywords) if library == "pyspark" else (to_rows(data), keywords)
    settings = resolved(keywords, study)
    if executor is None:
        with progress_bar(progress) as show:
            fitted = _core.ReadTable(rows, settings).learn(False, show)
    elif tasks < 2:
        raise SettingsError("`tasks` must be at least 2")
    else:
        fitted = run_tasks(executor, tasks, rows, keywords, study)
    return Posterior(fitted, library, {key: keywords[key] for key in _VIEW if key in keywords})._warned()


def impute(
    data: Any,
    *,
    probabilities: bool = False,
    draws: int | None = None,
    study: Path | None = None,
    progress: bool | None = None,
    **keywords: Any,
) -> Any:
    """The table with its gaps filled, with the same shape, index and types.

    `probabilities` adds each filled cell's probability or sd. `draws` gives that many proper imputations instead, in the
    long layout of R's mice.
    """
    rows = to_rows(data)
    table = _core.ReadTable(rows, resolved(keywords, study))
    with progress_bar(progress) as show:
        posterior = Posterior(table.learn(True, show), library_of(data))._warned()
    return posterior._filled(data, rows, table, probabilities, draws)


def inspect(data: Any, *, study: Path | None = None, output: Path | None = None, **keywords: Any) -> Result:
    """How each column would be read. `output` is where to write that as a study file."""
    table = _core.ReadTable(to_rows(data), resolved(keywords, study))
    if output is not None:
        pathlib.Path(output).write_text(table.study(), encoding="utf-8")
    return Result.parse(table.describe())


def score(data: Any, dag: Any, *, study: Path | None = None, **keywords: Any) -> Result:
    """The score of one graph, given as `"a->b, b->c"`, as (from, to) pairs, or as a network file."""
    table = _core.ReadTable(to_rows(data), resolved(keywords, study))
    if isinstance(dag, str | os.PathLike) and os.path.isfile(dag):
        return Result.parse(table.score("", dag))
    arcs = spelled_arcs(dag)
    return Result.parse(table.score(arcs if isinstance(arcs, str) else ", ".join(arcs), None))


def assess(
    data: Any,
    *,
    folds: int | None = None,
    target: str | None = None,
    report: Path | None = None,
    study: Path | None = None,
    progress: bool | None = None,
    **keywords: Any,
) -> Result:
    """Checks the model: predictive scores, surprising rows, fit, and sensitivity to the prior."""
    table = _core.ReadTable(to_rows(data), resolved(keywords, study))
    with progress_bar(progress) as show:
        posterior = Posterior(table.learn(False, show), library_of(data))._warned()
        checks, page = table.assess(posterior._fitted, folds, target, report is not None, show)
    if report is not None and page is not None:
        pathlib.Path(report).write_text(page, encoding="utf-8")
    return Result.parse(checks)


def load(path: Path) -> Posterior:
    """Opens a run file, or a BIF or XMLBIF network."""
    return Posterior(_core.Fitted.read(path), library_of(path))._warned()


def merge(*posteriors: Posterior) -> Posterior:
    """Pools runs of the same table that were made with different seeds."""
    fitted = _core.merge([posterior._fitted for posterior in posteriors])
    return Posterior(fitted, posteriors[0]._library, posteriors[0]._view)._warned()
