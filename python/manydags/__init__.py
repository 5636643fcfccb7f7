"""Bayesian model averaging over Bayesian networks.

>>> posterior = manydags.learn(frame, tiers=[["age", "sex"], ["smoking"], ["cancer"]])
>>> posterior.query("P(cancer=yes | do(smoking=yes))").mean

Each flag of the command is a keyword, with `_` for `-`.
"""

from ._jobs import assess, impute, inspect, learn, load, merge, score
from ._posterior import Posterior
from ._results import Result
from .errors import ConvergenceWarning, Error, InputError, QueryError, SettingsError, TaskError, TooLargeError

__all__ = [
    "ConvergenceWarning",
    "Error",
    "InputError",
    "Posterior",
    "QueryError",
    "Result",
    "SettingsError",
    "TaskError",
    "TooLargeError",
    "assess",
    "impute",
    "inspect",
    "learn",
    "load",
    "merge",
    "score",
]
