"""The time that the default model takes."""

import math

from networks import simulated
from page import judged, markdown, posterior_cell, ratio
from tools import AUTO, Bench, arc_probabilities, gaps, pairs, read_rows, write_rows


def regression_families(bench: Bench) -> str:
    """Families a second, over all those with up to three parents among 15 normal, binary and Poisson columns, through
    the library's `score_families`. Each is an average over four to six priors, with a search for curves and products.
    R's `glm.fit` fits one form of each. Neither time includes reading. The goal is a ratio of 50."""
    lines = []
    for rows in [200, 1000]:
        table, _ = simulated(bench, "mixed", 15, 3, rows)
        counts = ",".join(f"v{node}" for node in range(2, 15, 3))
        ours, peer = bench.library("regressions", table, 3, counts).json(), bench.bnlearn("glm", table, 3).json()
        lines.append([f"{rows:,}", f"{ours:,.0f}", f"{peer:,.0f}", ratio(ours / peer, 50)])
    return markdown(["Rows", "manydags", "`glm.fit`", "Ratio"], lines)


def the_default_on_categories(bench: Bench) -> str:
    """The default beside `--score bdeu` on 1,000 rows, on two cores. It should take at most five times as long, and be
    no further from the true network, by the SHD of its top model and the Brier score of its arcs. It is cut short after
    a minute, and then its largest standard error is given."""
    lines = []
    for name in ["alarm", "insurance", "hailfinder", "andes"]:
        table, network = bench.sample(name, 1000), bench.network(name)
        truth = dict.fromkeys(pairs(bench.bnlearn("truth", network)), 1.0)
        flags = [table, "--compare", network, "--seconds", 60, "--tolerance", 0.01]
        tables, ours = runs = bench.learn(*flags, cores=2), bench.learn(*flags, *AUTO, cores=2)
        distances = [run.json()["comparison"]["shd"] for run in runs]
        briers = [math.hypot(*gaps(arc_probabilities(run.json()), truth)) ** 2 for run in runs]
        times = [posterior_cell(ours, ours.seconds <= 5 * tables.seconds), f"{tables.seconds:.1f}"]
        shd, brier = (
            judged(distances[1], distances[1] <= distances[0]),
            judged(f"{briers[1]:.1f}", briers[1] <= briers[0]),
        )
        lines.append([name, "1,000", *times, shd, distances[0], brier, f"{briers[0]:.1f}"])
    return markdown(
        ["Table", "Rows", "Seconds", "`bdeu`'s seconds", "SHD", "`bdeu`'s SHD", "Brier score", "`bdeu`'s Brier score"],
        lines,
    )


def command_library_and_python(bench: Bench) -> str:
    """Seconds for the default on eight normal, binary and Poisson columns, on two cores. The command and the library read
    a CSV file, and the command saves its run; Python is given a pandas frame. Prediction is of a binary column, for
    the first 100,000 rows at most."""
    lines = []
    for rows in [100, 10_000, 1_000_000]:
        table, _ = simulated(bench, "mixed", 8, 3, rows)
        new = write_rows(bench.folder / "new.csv", read_rows(table)[:100_001])
        learned = bench.learn(table, *AUTO, "-o", "mixed.run", cores=2).seconds
        predicted = bench.ours("predict", "mixed.run", new, "--target", "v1", "-o", "out.csv", cores=2).seconds
        library, python = (
            bench.library("learn", table, "auto", cores=2).json(),
            bench.python(table, "v1", cores=2).json(),
        )
        lines.append([f"{rows:,}", *(f"{own:.2f}" for own in [learned, sum(library), python[0], predicted, python[1]])])
    return markdown(["Rows", "`learn`", "In the library", "In Python", "`predict`", "In Python"], lines)


def growth_of_mixed_tables(bench: Bench) -> str:
    """The default on one random network of 30 normal, binary and Poisson columns, on two cores. 100,000 rows should take
    at most 30 s, and ten times the rows at most ten times as long. A run is cut short after 90 s."""
    lines, before = [], math.inf
    for rows in [100, 1000, 10_000, 100_000]:
        run = bench.learn(
            simulated(bench, "mixed", 30, 3, rows)[0], *AUTO, "--seconds", 90, "--tolerance", 0.01, cores=2
        )
        lines.append(
            [f"{rows:,}", 30, posterior_cell(run, run.seconds <= min(30, 10 * before)), f"{run.megabytes:.0f}"]
        )
        before = run.seconds
    return markdown(["Rows", "Variables", "Seconds", "MB"], lines)
