"""How time and memory grow with rows, variables and cores."""

import random
import statistics
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from page import Curve, judged, markdown, plot, posterior_cell, ratio
from search import BEST
from tools import AUTO, Bench, Timed, middle

# A full posterior that has not converged by then is cut short.
PATIENCE = ["--seconds", 30, "--tolerance", 0.01]


def random_table(bench: Bench, variables: int, states: int, rows: int) -> Path:
    """Rows from a random network with up to three parents, or two if the variables are many-valued."""
    chance, labels = random.Random(variables), [f"s{state}" for state in range(states)]
    text = [
        f"variable x{node} {{ type discrete [ {states} ] {{ {', '.join(labels)} }}; }}" for node in range(variables)
    ]
    for node in range(variables):
        parents = chance.sample(range(node), min(node, chance.choice([0, 1, 1, 2, 2, 3 if states < 5 else 1])))
        lines = []
        for given in product(labels, repeat=len(parents)):
            weights = [chance.gammavariate(0.5, 1) + 0.02 for _ in labels]
            head = f"({', '.join(given)})" if parents else "table"
            lines.append(f"{head} {', '.join(f'{weight / sum(weights):.9f}' for weight in weights)};")
        names = " | " * bool(parents) + ", ".join(f"x{parent}" for parent in parents)
        text.append(f"probability ( x{node}{names} ) {{ {' '.join(lines)} }}")
    (bench.folder / "random.bif").write_text("\n".join(text))
    table = bench.folder / f"random-{variables}-{states}-{rows}.csv"
    bench.ours("simulate", "random.bif", "--rows", rows, "-o", table)
    return table


def peer_cell(run: Timed) -> str:
    return f"{run.seconds:.2f}" if run.finished else f"over {run.seconds:.0f}"


def growth_with_rows(bench: Bench) -> str:
    """Rows of alarm: the full posterior by the command and by the library's `learn`, the best network, and bnlearn's
    `tabu` for one graph, all with default settings. From a million rows on, the goal is the full posterior in a tenth
    of bnlearn's time and a third of its memory. bnlearn is not run on ten million rows."""
    rows: list[list[Any]] = []
    curves: dict[str, Curve] = {"Full posterior": [], "Best network": [], "bnlearn": []}
    for size in [100, 1000, 10_000, 100_000, 1_000_000, 10_000_000]:
        table = bench.sample("alarm", size)
        full, best = middle(partial(bench.learn, table), 3 if size == 1_000_000 else 1), bench.learn(table, *BEST)
        reading, learning = bench.library("learn", table, "bdeu").json()
        rows.append(
            [
                f"{size:,}",
                posterior_cell(full),
                f"{full.megabytes:.0f}",
                f"{reading:.2f} + {learning:.2f}",
                f"{best.seconds:.2f}",
            ]
        )
        runs = [full, best]
        if size <= 1_000_000:
            runs.append(peer := bench.bnlearn("tabu", table))
            times, has_goal = peer.seconds / full.seconds, size == 1_000_000
            memory = judged(f"{peer.megabytes:.0f}", not has_goal or peer.megabytes >= 3 * full.megabytes)
            rows[-1] += [peer_cell(peer), memory, ratio(times) if has_goal else f"{times:.2g}"]
        else:
            rows[-1] += [""] * 3
        for curve, run in zip(curves.values(), runs):
            curve.append((size, run.seconds))
    header = [
        "Rows",
        "Full posterior, s",
        "MB",
        "Library: reading + learning, s",
        "Best, s",
        "bnlearn, s",
        "bnlearn, MB",
        "Ratio",
    ]
    return markdown(header, rows) + plot("rows", ("Rows", "Seconds"), {"alarm": curves})


def growth_with_variables(bench: Bench) -> str:
    """2,000 rows of random networks with about 1.5 parents to a variable. A full posterior is cut short after 30 s, and
    then its largest standard error is given. bnlearn runs `tabu` on the complete tables, and is stopped after 30 s."""
    rows, panels = [], {}
    for kind, states, share in [("2 states", 2, 0.0), ("8 states", 8, 0.0), ("3 states, 5% missing", 3, 0.05)]:
        curves: dict[str, Curve] = {}
        for variables in [5, 20, 70, 250, 1000]:
            table = bench.blanked(random_table(bench, variables, states, 2000), share)
            full, best = bench.learn(table, *PATIENCE), bench.learn(table, *BEST)
            peer = None if share else bench.bnlearn("tabu", table, limit=30)
            cells = [
                posterior_cell(full),
                f"{full.megabytes:.0f}",
                f"{best.seconds:.2f}",
                peer_cell(peer) if peer else "",
            ]
            rows.append([kind, f"{variables:,}", *cells])
            for label, run in [("Full posterior", full), ("Best network", best), ("bnlearn", peer)]:
                if run and run.finished and (run is not full or run.json()["converged"]):
                    curves.setdefault(label, []).append((variables, run.seconds))
        panels[kind] = curves
    header = ["Table", "Variables", "Full posterior, s", "MB", "Best, s", "bnlearn, s"]
    return markdown(header, rows) + plot("variables", ("Variables", "Seconds"), panels)


def threads(bench: Bench) -> str:
    """The same process on one core and on two, taking turns, as the median of five runs or, for long jobs, of three.
    Predictions are written to /dev/null, so that no time is spent waiting for a disk. The goal is a ratio of 1.8."""
    alarm, andes = bench.sample("alarm", 1000), bench.sample("andes", 1000)
    bench.learn(alarm, "-o", "alarm.run")
    predict = partial(bench.ours, "predict", "alarm.run", "--target", "HR", "-o", "/dev/null")
    jobs = [
        ("Scoring", "hepar2, 3 parents", partial(bench.library, "families", bench.sample("hepar2", 20_000), 3)),
        ("Exact", "child", partial(bench.learn, bench.sample("child", 1000), "--method", "exact")),
        ("Exact", "child, 100 rows", partial(bench.learn, bench.sample("child", 100), "--method", "exact")),
        ("Sampling", "alarm, tolerance 0.003", partial(bench.learn, alarm, "--tolerance", 0.003)),
        ("Sampling", "andes", partial(bench.learn, andes)),
        ("Sampling", "alarm, the default score", partial(bench.learn, alarm, *AUTO)),
        ("Prediction", "a million rows of alarm", partial(predict, bench.sample("alarm", 1_000_000))),
        (
            "Prediction",
            "200,000 rows, 20% missing",
            partial(predict, bench.blanked(bench.sample("alarm", 200_000), 0.2)),
        ),
    ]
    rows = []
    for job, case, run in jobs:
        turns: list[list[float]] = []
        while len(turns) < (3 if turns and turns[0][0] > 10 else 5):
            turns.append([run(cores=cores).seconds for cores in [1, 2]])
        one, two = map(statistics.median, zip(*turns))
        rows.append([job, case, f"{one:.2f}", f"{two:.2f}", ratio(one / two, 1.8)])
    return markdown(["Job", "Input", "One core, s", "Two cores, s", "Ratio"], rows)
