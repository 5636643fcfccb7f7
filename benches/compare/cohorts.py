"""Adjusted effects under the default model, beside a regression."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from page import judged, markdown
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from tools import AUTO, Bench

REPEATS = 100
Risk = Callable[[Any], Any]


def additive(z: Any) -> Any:
    return 0.3 * z.sum(axis=1)


def bent(z: Any) -> Any:
    return additive(z) + 0.5 * (z[:, 0] ** 2 - 1)


def crossed(z: Any) -> Any:
    return additive(z) + 0.6 * z[:, 0] * z[:, -1]


# The rows, the confounders' risk, the effect, and whether the outcome is a measurement.
COHORTS: dict[str, tuple[int, Risk, float, bool]] = {
    "Additive": (2000, additive, 0.5, False),
    "Few rows": (300, additive, 0.9, False),
    "Many rows": (20_000, additive, 0.5, False),
    "Small effect": (2000, additive, 0.22, False),
    "A square": (2000, bent, 0.5, False),
    "A product": (2000, crossed, 0.5, False),
    "A square; measured outcome": (2000, bent, 0.5, True),
}


def confounders(chance: np.random.Generator, rows: int) -> Any:
    z = chance.multivariate_normal(np.zeros(6), 0.25 + 0.75 * np.eye(6), rows)
    return np.column_stack([z[:, :3], np.sign(z[:, 3:])]).round(3)


def standardised(table: pd.DataFrame, is_measured: bool) -> float:
    """The effect of x under a regression on main effects, averaged over the rows."""
    inputs = table.drop(columns="y")
    model = (LinearRegression() if is_measured else LogisticRegression(C=1e6)).fit(inputs, table.y)
    mean = model.predict if is_measured else lambda rows: model.predict_proba(rows)[:, 1]
    return float(np.mean(mean(inputs.assign(x=1)) - mean(inputs.assign(x=0))))


def adjusted_effects(bench: Bench) -> str:
    """The effect of an exposure in 100 simulated cohorts of each kind, with three normal and three binary confounders
    and with tiers given. The error is the root mean square. The peer is a regression on main effects, which is the
    right model in the first four rows. Coverage should be at least 88%."""
    lines = []
    for name, (rows, risk, effect, is_measured) in COHORTS.items():
        level = risk(confounders(np.random.default_rng(0), 10**6)) - 1
        truth = effect if is_measured else np.mean(expit(level + effect) - expit(level))
        arm = "E(y | do(x={}))" if is_measured else "P(y=1 | do(x={}))"
        found = []
        for seed in range(2027, 2027 + REPEATS):
            chance = np.random.default_rng(seed)
            z = confounders(chance, rows)
            x = chance.binomial(1, expit(risk(z)))
            level = risk(z) - 1 + effect * x
            y = chance.normal(level).round(3) if is_measured else chance.binomial(1, expit(level))
            table = pd.DataFrame(z, columns=list("abcdef")).assign(x=x, y=y)
            table.to_csv(bench.folder / "cohort.csv", index=False)
            bench.learn("cohort.csv", *AUTO, "--tiers", "a,b,c,d,e,f < x < y", "-o", "cohort.run", cores=2)
            query = f"{arm.format(1)} - {arm.format(0)}"
            answer = bench.ours("query", "cohort.run", query, "--format", "json", cores=2).json()
            found.append([answer["lower"], answer["upper"], answer["mean"], standardised(table, is_measured)])
        lower, upper, *errors = (np.array(found) - truth).T
        coverage = np.mean((lower <= 0) & (upper >= 0))
        spreads = [f"{np.sqrt(np.mean(error**2)):.3f}" for error in errors]
        lines.append([name, f"{rows:,}", judged(f"{coverage:.0%}", coverage >= 0.88), *spreads])
    return markdown(["Cohort", "Rows", "95% interval covers", "Error", "Regression's error"], lines)
