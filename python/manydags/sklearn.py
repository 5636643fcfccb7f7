"""Estimators for scikit-learn. They take gaps, and in a data frame, columns of any kind."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, RegressorMixin, TransformerMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from . import _core
from ._frames import to_rows
from ._keywords import resolved, spelled
from ._posterior import Posterior

__all__ = ["Classifier", "Imputer", "Regressor"]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        seconds: float | None = None,
        random_state: int | None = 1,
        n_jobs: int | None = None,
        keywords: dict[str, Any] | None = None,
    ) -> None:
        self.seconds = seconds
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.keywords = keywords

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            frame = X if hasattr(X, "iloc") else to_rows(X).to_pandas()
        else:
            frame = pd.DataFrame(
                validate_data(
                    self,
                    X,
                    reset=reset,
                    dtype=np.float64,
                    ensure_all_finite="allow-nan",
                    ensure_min_samples=2 if reset else 1,
                )
            )
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(frame.shape[1])])
        return frame.set_axis(names, axis=1)

    def _learn(self, frame: pd.DataFrame, kinds: dict[str, str], outcome: str | None) -> None:
        # The caller chose these numbers as features, so none is an identifier, a count of rows or a code for a gap.
        numbers = [name for name in frame.select_dtypes("number") if frame[name].nunique() > 1]
        threads = self.n_jobs if (self.n_jobs or 0) > 0 else None
        own = dict(self.keywords or {})
        given = spelled("type", own.pop("type", []))
        types = spelled("type", kinds) + ([given] if isinstance(given, str) else list(given))
        usual = {
            "keep": numbers,
            "outcome": outcome,
            "seconds": self.seconds,
            "seed": self.random_state,
            "threads": threads,
        }
        table = _core.ReadTable(to_rows(frame), resolved(usual | own | {"type": types}))
        self.posterior_ = Posterior(table.learn(outcome is None, None), "pandas", {"threads": threads})._warned()


class _Supervised(_Estimator):
    def _target(self, y: Any, frame: pd.DataFrame, dtype: Any) -> Any:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)
        check_consistent_length(frame, y)
        self.target_ = "y" + "_" * max(map(len, frame.columns)) * ("y" in frame.columns.str.lower())
        return y

    def _predicted(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        # The target's own blank column keeps a frame readable whose features were all left out.
        frame = self._frame(X, reset=False).assign(**{self.target_: np.nan})
        return self.posterior_.predict(frame, self.target_, unknown_as_missing=True)


class Classifier(ClassifierMixin, _Supervised):  # type: ignore[misc]
    """Predicts a class by averaging over its parents and the forms of its regression.

    `keywords` are more keywords of `manydags.learn`. The fitted `posterior_` calls the target `target_`.
    """

    def fit(self, X: Any, y: Any) -> "Classifier":
        frame = self._frame(X, reset=True)
        y = self._target(y, frame, None)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class")
        self._learn(frame.assign(**{self.target_: codes}), {self.target_: "category"}, self.target_)
        return self

    def predict_proba(self, X: Any) -> Any:
        return self._predicted(X)[[f"P({self.target_}={code})" for code in range(len(self.classes_))]].to_numpy(float)

    def predict(self, X: Any) -> Any:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class Regressor(RegressorMixin, _Supervised):  # type: ignore[misc]
    """Predicts a measurement in the same way as `Classifier`."""

    def fit(self, X: Any, y: Any) -> "Regressor":
        frame = self._frame(X, reset=True)
        y = self._target(y, frame, np.float64)
        if np.ptp(y) == 0:
            raise ValueError("y has only one value")
        self._learn(frame.assign(**{self.target_: y}), {self.target_: "measurement"}, self.target_)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictive mean, and with `return_std` the predictive standard deviation too."""
        predicted = self._predicted(X)
        mean, sd = (predicted[f"{self.target_}_{figure}"].to_numpy(float) for figure in ("predicted", "sd"))
        return (mean, sd) if return_std else mean


class Imputer(OneToOneFeatureMixin, TransformerMixin, _Estimator):  # type: ignore[misc]
    """Fills gaps with their posterior means or most probable states. A pandas frame stays one."""

    def fit(self, X: Any, y: Any = None) -> "Imputer":
        frame = self._frame(X, reset=True)
        self.constants_ = {name: cells.dropna().iloc[0] for name, cells in frame.items() if cells.nunique() == 1}
        self._learn(frame.fillna(self.constants_), {}, None)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        frame = self._frame(X, reset=False).fillna(self.constants_)
        # A value that was never seen is no evidence, but it stays.
        filled = frame.where(frame.notna(), self.posterior_.impute(frame, unknown_as_missing=True))
        return filled.set_axis(X.columns, axis=1) if hasattr(X, "iloc") else filled.to_numpy()
