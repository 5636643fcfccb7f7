"""Tables from random networks of measurements, yes-or-no answers and counts."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from tools import Arc, Bench


def simulated(bench: Bench, kind: str, size: int, degree: int, rows: int, seed: int = 2027) -> tuple[Path, list[Arc]]:
    """A table and its true arcs. In a skewed table every other column is exponentiated. In a mixed one, the variables
    are in turn normal, binary and Poisson."""
    shape, chance = np.random.default_rng(seed), np.random.default_rng(seed + 1)
    columns, inputs, arcs = dict[int, Any](), dict[int, Any](), list[Arc]()
    for child in map(int, shape.permutation(size)):
        parents = [parent for parent in columns if shape.random() < degree / (size - 1)]
        slopes = shape.choice([-1, 1], len(parents)) * shape.uniform(0.3, 1, len(parents))
        level = np.zeros(rows) + sum(slope * inputs[own] for slope, own in zip(slopes, parents))
        if kind == "mixed" and child % 3 == 1:
            values = chance.binomial(1, expit(1.5 * level))
        elif kind == "mixed" and child % 3 == 2:
            values = chance.poisson(np.exp(0.7 + 0.4 * level))
        else:
            values = level + chance.normal(size=rows)
        inputs[child] = (values - values.mean()) / values.std()
        is_whole, is_skewed = values.dtype.kind == "i", kind == "skewed" and child % 2
        columns[child] = values if is_whole else np.exp(inputs[child]) if is_skewed else inputs[child]
        arcs += [(f"v{parent}", f"v{child}") for parent in parents]
    path = bench.folder / f"{kind}-{size}-{degree}-{rows}-{seed}.csv"
    pd.DataFrame({f"v{node}": columns[node] for node in range(size)}).round(6).to_csv(path, index=False)
    return path, arcs
