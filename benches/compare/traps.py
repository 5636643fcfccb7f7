"""Tables made to trap a sampler."""

import random
from pathlib import Path
from typing import Any

from growth import PATIENCE, random_table
from page import judged, markdown
from tools import AUTO, Bench, arc_probabilities, largest_gap, read_rows, write_rows


def coins(variables: int, rows: int, parities: list[int]) -> list[list[Any]]:
    """Fair coins. For each entry of `parities`, one is the parity of that many others, flipped in 5% of the rows."""
    chance = random.Random(1)
    table = [[chance.randrange(2) for _ in range(variables)] for _ in range(rows)]
    for index, parents in enumerate(parities):
        for row in table:
            row[6 * index] = (sum(row[6 * index + 1 :][:parents]) + (chance.random() < 0.05)) % 2
    return [[f"x{node}" for node in range(variables)], *table]


def with_twins(table: Path, twins: list[str]) -> list[list[str]]:
    names, *rows = read_rows(table)
    copies = ([*row, *(row[names.index(name)] for name in twins)] for row in rows)
    return [[*names, *(f"{name}_twin" for name in twins)], *copies]


def hard_tables(bench: Bench) -> str:
    """Two seeds of `--method mcmc` on two cores, with its default stopping rule but cut short after 30 s. `bdeu` has its
    whole default budget on the 1,000 sparse variables of [Growth with variables](#growth-with-variables). The gap is the
    largest on any arc, between the seeds and, where it is in reach, the exact answer. Mushroom is the UCI table, whose
    columns are nearly all functions of others. A run that claims convergence should have a gap under 0.05."""
    mushroom = read_rows(bench.data / "real/agaricus-lepiota.data")
    mushroom.insert(0, [f"V{column + 1}" for column in range(len(mushroom[0]))])
    sparse = read_rows(random_table(bench, 1000, 2, 2000))
    cases: list[tuple[str, list[list[Any]], list[Any], bool]] = [
        ("Parities of 2, 3 and 4 among 18 coins", coins(18, 2000, [2, 3, 4]), [], True),
        ("Parities of 2, 3, 4 and 5 among 200 coins", coins(200, 2000, [2, 3, 4, 5]), [], False),
        (
            "child with two columns doubled",
            with_twins(bench.sample("child", 1000), ["Disease", "LungParench"]),
            [],
            True,
        ),
        ("Mushroom, without the column that has gaps", mushroom, ["--drop", "V12"], True),
        ("Mushroom", mushroom, [], False),
        ("Mushroom, the default score", mushroom, [*AUTO], False),
        ("50 rows of 200 coins, the default score", coins(200, 50, []), [*AUTO], False),
        ("50 rows of 200 coins", coins(200, 50, []), [], False),
        ("50 rows of 200 coins, at most 2 parents", coins(200, 50, []), ["--max-parents", 2], False),
        ("1,000 sparse variables", sparse, [], False),
        ("1,000 sparse variables, the default score", sparse, [*AUTO], False),
    ]
    rows = []
    for name, cells, flags, has_exact in cases:
        table = write_rows(bench.folder / "trap.csv", cells)
        patience = [] if cells is sparse and not flags else PATIENCE
        runs = [bench.learn(table, *flags, "--method", "mcmc", *patience, "--seed", seed, cores=2) for seed in [1, 2]]
        exact = [bench.learn(table, *flags, "--method", "exact", cores=2)] if has_exact else []
        gap, converged = (
            largest_gap([arc_probabilities(run.json()) for run in runs + exact]),
            sum(run.json()["converged"] for run in runs),
        )
        figures = [
            judged(f"{converged} of 2", converged == 2),
            judged(f"{gap:.3f}", gap < 0.05),
            f"{max(run.seconds for run in runs):.1f}",
        ]
        rows.append([name, "exact" if has_exact else "each other", *figures, len(runs[0].json()["models"][0]["dag"])])
    return markdown(["Table", "Compared with", "Converged", "Gap", "Slowest, s", "Arcs in the top model"], rows)
