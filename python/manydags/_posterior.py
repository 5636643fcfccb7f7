"""A learned posterior, and what is asked of it."""

import html
import pathlib
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa

from . import _core
from ._frames import from_arrow, library_of, to_rows, with_results
from ._keywords import Path, as_json, progress_bar, resolved
from ._results import Result
from .errors import ConvergenceWarning

_ARC = pa.schema([("from", pa.string()), ("to", pa.string()), ("probability", pa.float64()), ("error", pa.float64())])
_EXTENSIONS = {"mermaid": "mmd", "bnlearn": "txt"}


class Posterior:
    """Bayesian networks with their probabilities. `learn`, `load` and `merge` make one.

    Its methods also take the keywords `average`, `window`, `razor` and `threads`.
    """

    def __init__(self, fitted: _core.Fitted, library: str, view: dict[str, Any] | None = None) -> None:
        self._fitted, self._library, self._view = fitted, library, view or {}
        self._predictors: dict[object, _core.FittedPredictor] = {}

    def _warned(self) -> "Posterior":
        if warning := self._fitted.warning():
            warnings.warn(warning, ConvergenceWarning, stacklevel=3)
        return self

    def __getstate__(self) -> tuple[str, str, dict[str, Any]]:
        return self._fitted.text(), self._library, self._view

    def __setstate__(self, state: tuple[str, str, dict[str, Any]]) -> None:
        Posterior.__init__(self, _core.Fitted(state[0]), *state[1:])

    def _keywords(self, keywords: dict[str, Any]) -> _core.Keywords:
        return resolved(self._view | keywords)

    def _frame(self, rows: list[Any], schema: pa.Schema | None = None) -> Any:
        return from_arrow(pa.Table.from_pylist(rows, schema), self._library)

    def show(self, *, compare: Path | None = None, **keywords: Any) -> Result:
        """All the results, with the first `top` models (10 by default), any `query`, and text in any `format`."""
        return Result.parse(self._fitted.results(self._keywords(keywords), compare))

    @cached_property
    def _shown(self) -> Result:
        return self.show()

    @cached_property
    def _window(self) -> Result:
        return self.show(top=self._view.get("top") or 2**31)

    @property
    def models(self) -> Any:
        """The models in Occam's window, best first, with the mode, mean and sd of each quantity."""

        def row(model: Result) -> dict[str, Any]:
            links = [f"{a} -> {b}" for a, b in model.directed] + [f"{a} -- {b}" for a, b in model.undirected]
            fields = ("name", "probability", "error", "window_weight", "dags", "log_marginal_likelihood")
            figures = {
                f"{name}_{figure}": model.get("quantities", {}).get(name, {}).get(figure)
                for name in self._window.quantities
                for figure in ("mode", "mean", "sd")
            }
            return {field: model.get(field) for field in fields} | figures | {"arcs": ", ".join(links)}

        return self._frame([row(model) for model in self._window.models])

    @property
    def arcs(self) -> Any:
        """Each arc's `from`, `to`, `probability` and Monte Carlo `error`."""
        return self._frame(self._shown.arcs, _ARC)

    @property
    def quantities(self) -> Result:
        """The averaged answers of `effect`, `lists` and `query`, by name."""
        return Result(self._shown.quantities)

    @property
    def variables(self) -> list[Result]:
        """Each variable's name, kind and states."""
        return list(self._shown.variables)

    @property
    def converged(self) -> bool:
        """Whether the answers are exact, or the chains met their tolerance."""
        return bool(self._shown.converged)

    def _answers(self, forms: tuple[str, str]) -> Any:
        result = Result.parse(forms)
        if "table" not in result:
            return result
        return self._frame([row.pop("strata", {}) | row for row in result.table])

    def query(
        self, query: str, *, above: float | None = None, scale: float = 1, seed: int | None = None, **keywords: Any
    ) -> Any:
        """A quantity's `mean`, `median`, `sd`, `lower`, `upper` and more; or a frame, for a query such as `P(y | x)`."""
        return self._answers(self._fitted.query(query, False, above, scale, seed, self._keywords(keywords)))

    def effects_on(self, outcome: str, *, seed: int | None = None, **keywords: Any) -> Any:
        """Every variable's total effect on the outcome."""
        return self._answers(self._fitted.query(outcome, True, None, 1, seed, self._keywords(keywords)))

    def node(self, name: str, **keywords: Any) -> Result:
        """A variable's forms and coefficients."""
        return Result.parse(self._fitted.node(name, self._keywords(keywords)))

    def predict(
        self,
        data: Any,
        target: str | Sequence[str],
        *,
        intervals: bool = False,
        networks: int | None = None,
        unknown_as_missing: bool = False,
        **keywords: Any,
    ) -> Any:
        """The rows, followed by each target's probabilities and prediction. Gaps and absent columns are summed out."""
        targets = [target] if isinstance(target, str) else list(target)
        key = (*targets, intervals, networks, keywords and as_json(keywords) or None)
        if key not in self._predictors:
            self._predictors[key] = self._fitted.predictor(targets, intervals, networks, self._keywords(keywords))
        rows = to_rows(data)
        return with_results(data, rows, self._predictors[key].predict(rows, unknown_as_missing))

    def impute(
        self,
        data: Any,
        *,
        probabilities: bool = False,
        draws: int | None = None,
        unknown_as_missing: bool = False,
        **keywords: Any,
    ) -> Any:
        """New rows with their gaps filled, as by `manydags.impute`."""
        rows = to_rows(data)
        return self._filled(
            data, rows, self._fitted.read_rows(rows, unknown_as_missing, self._keywords(keywords)), probabilities, draws
        )

    def _filled(self, data: Any, rows: Any, table: _core.ReadTable, probabilities: bool, draws: int | None) -> Any:
        results = self._fitted.impute(table, probabilities, draws)
        if draws is not None or isinstance(rows, list):
            return from_arrow(pa.table(results), library_of(data))
        columns = Result.parse(table.describe()).columns[: rows.num_columns]
        return with_results(
            data, rows, results, frozenset(place for place, own in enumerate(columns) if own.used and own.missing)
        )

    def simulate(self, rows: int, *, seed: int = 1, **keywords: Any) -> Any:
        """Independent rows from the posterior predictive distribution."""
        return from_arrow(
            pa.table(self._fitted.simulate(rows, self._keywords(keywords | {"seed": seed}))), self._library
        )

    def update(
        self,
        data: Any,
        *,
        earlier: Any = None,
        unknown_as_missing: bool = False,
        progress: bool | None = None,
        **keywords: Any,
    ) -> "Posterior":
        """The posterior after more rows. With the `earlier` rows, it is learned again from them all."""
        old = None if earlier is None else to_rows(earlier)
        with progress_bar(progress) as show:
            fitted = self._fitted.update(to_rows(data), old, unknown_as_missing, resolved(keywords), show)
        return Posterior(fitted, self._library, self._view)._warned()

    def save(self, path: Path) -> None:
        """Writes a run file, which the command reads too."""
        self._fitted.save(path)

    def report(self, path: Path | None = None, **keywords: Any) -> str:
        """One self-contained HTML page, which is also written to any path."""
        return _written(path, self._fitted.page(self._keywords(keywords)))

    def export(
        self,
        path: Path | None = None,
        *,
        to: str | None = None,
        model: int | str = 1,
        averaged: bool = False,
        threshold: float = 0.5,
    ) -> str:
        """A model or the averaged graph, in the format that `to` or the path's extension names."""
        named = f"export.{_EXTENSIONS.get(to, to)}" if to else path or "export.bif"
        text, notes = self._fitted.export(named, str(model), threshold if averaged else None)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return _written(path, text)

    def __repr__(self) -> str:
        return repr(self._shown) if self._fitted.is_run() else "<a fixed network>"

    def _repr_html_(self) -> str | None:
        if not self._fitted.is_run():
            return None
        return f"{self._fitted.export('graph.svg', '', 0.5)[0]}<pre>{html.escape(repr(self))}</pre>"


def _written(path: Path | None, text: str) -> str:
    if path is not None:
        pathlib.Path(path).write_text(text, encoding="utf-8")
    return text
