"""Multiple imputation, pooled by Rubin's rules, beside R's mice."""

import os
from typing import Any

import numpy as np
import pandas as pd
from page import judged, markdown
from scipy import stats
from scipy.special import expit
from tools import Bench, timed

REPEATS, ROWS, DRAWS = 300, 400, 10
MICE = f"""for (seed in 0:{REPEATS - 1}) {{
  filled <- mice::mice(read.csv(paste0("gaps", seed, ".csv")), m = {DRAWS}, seed = seed + 1, printFlag = FALSE)
  write.csv(mice::complete(filled, "long"), paste0("mice", seed, ".csv"), row.names = FALSE)
}}"""


def with_gaps(seed: int, bend: float) -> pd.DataFrame:
    chance = np.random.default_rng(2027 + seed)
    z, w = chance.normal(size=ROWS), chance.binomial(1, 0.4, ROWS)
    x = 0.5 * z + 0.5 * w + chance.normal(size=ROWS)
    y = 0.5 * x + bend * x**2 + 0.5 * z + 0.5 * w + chance.normal(size=ROWS)
    is_missing = chance.random(ROWS) < expit(0.7 * stats.zscore(y) + 0.5 * z - 1)
    return pd.DataFrame({"x": np.where(is_missing, np.nan, x), "z": z, "w": w, "y": y}).round(3)


def pooled(long: pd.DataFrame, is_curved: bool) -> Any:
    """The estimate, standard error and half-width of the 95% interval for x or, if it is curved, its square."""
    fits = []
    for _, table in long[long[".imp"] > 0].groupby(".imp"):
        terms = np.column_stack([*[table.x**2] * is_curved, table.x, table.z, table.w, np.ones(ROWS)])
        slopes, squares, *_ = np.linalg.lstsq(terms, table.y)
        fits.append([slopes[0], squares[0] / (ROWS - terms.shape[1]) * np.linalg.inv(terms.T @ terms)[0, 0]])
    estimates, variances = np.array(fits).T
    between = (1 + 1 / DRAWS) * estimates.var(ddof=1)
    error, freedom = np.sqrt(variances.mean() + between), (DRAWS - 1) * (1 + variances.mean() / between) ** 2
    return estimates.mean(), error, error * stats.t.ppf(0.975, freedom)


def pooled_imputations(bench: Bench) -> str:
    """A regression coefficient pooled over 10 imputations, in 300 simulated tables of 400 rows in which 30% of a
    covariate is missing at random. Bias is in standard errors, and should be under 0.2; chance alone moves it by 0.06.
    Coverage should be at least 92%, and chance moves it by 1%. The peer is mice with its defaults."""
    lines = []
    for name, bend, truth in [("A slope", 0.0, 0.5), ("A square", 0.4, 0.4)]:
        for seed in range(REPEATS):
            with_gaps(seed, bend).to_csv(bench.folder / f"gaps{seed}.csv", index=False)
            bench.ours(
                "impute", f"gaps{seed}.csv", "--draws", DRAWS, "--score", "auto", "-o", f"ours{seed}.csv", cores=2
            )
        timed([os.environ.get("RSCRIPT", "Rscript"), "-e", MICE], bench.folder)
        figures = []
        for tool in ["ours", "mice"]:
            found = [pooled(pd.read_csv(bench.folder / f"{tool}{seed}.csv"), bend > 0) for seed in range(REPEATS)]
            estimates, errors, reaches = np.array(found).T
            figures.append(((estimates.mean() - truth) / errors.mean(), np.mean(np.abs(estimates - truth) <= reaches)))
        (bias, coverage), peer = figures
        ours = [judged(f"{bias:.2f}", abs(bias) < 0.2), judged(f"{coverage:.1%}", coverage >= 0.92)]
        lines.append([name, *ours, f"{peer[0]:.2f}", f"{peer[1]:.1%}"])
    return markdown(["Coefficient", "Bias", "95% interval covers", "mice's bias", "mice's covers"], lines)
