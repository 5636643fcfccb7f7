"""Prediction, inference and missing cells, beside pyAgrum and bnlearn."""

import math
import statistics
from itertools import product
from pathlib import Path

from page import judged, markdown, ratio
from tools import Bench, best_dag, pairs, read_rows

TARGETS = ["HR", "BP", "CO", "SAO2", "PRESS", "CVP", "VENTLUNG", "CATECHOL"]


def prediction_speed(bench: Bench) -> str:
    """Rows a second when predicting HR of alarm from a run on 1,000 rows. manydags is timed as a whole process
    on 100,000 rows, reading and writing included; pyAgrum's `LazyPropagation` only in its loop, on the true network."""
    bench.learn(bench.sample("alarm", 1000), "-o", "alarm.run")
    rows = []
    for share in [0.0, 0.2]:
        table = bench.blanked(bench.sample("alarm", 100_000), share)
        peer = bench.pyagrum("predict", bench.network("alarm"), table, "HR").json()
        for average in ["best", "posterior"]:
            run = bench.ours("predict", "alarm.run", table, "--target", "HR", "--average", average, "-o", "out.csv")
            rate = 100_000 / run.seconds
            rows.append(
                [f"{share:.0%}", average, f"{rate:,.0f}", f"{run.megabytes:.0f}", f"{peer:,.0f}", ratio(rate / peer)]
            )
    return markdown(["Evidence missing", "--average", "manydags", "MB", "pyAgrum", "Ratio"], rows)


def inference(bench: Bench) -> str:
    """Thirty random queries on each network, half of them with a `do`, against pyAgrum."""
    rows = []
    for name in ["alarm", "hailfinder", "win95pts"]:
        network = bench.network(name)
        wanted = bench.pyagrum("queries", network, bench.sample(name, 100)).json()
        found = {query: bench.ours("query", network, query, "--format", "json").json()["mean"] for query in wanted}
        rows.append([name, f"{max(abs(found[query] - wanted[query]) for query in wanted):.0e}"])
    return markdown(["Network", "Largest difference"], rows)


def held_out_loss(bench: Bench) -> str:
    """Log loss in nats on 5,000 fresh rows of alarm, predicting each of eight variables from all the others; the
    mean over three training tables. bnlearn is `tabu` with BDeu and posterior-mean tables. All states are declared."""
    test = bench.sample("alarm", 5000, 99)
    names, *cells = read_rows(test)
    declared = (f"[variables.{name}]\nstates = {sorted(set(column))}\n" for name, column in zip(names, zip(*cells)))
    (bench.folder / "states.toml").write_text("".join(declared))

    def loss(average: str, target: str) -> float:
        bench.ours("predict", "train.run", test, "--target", target, "--average", average, "-o", "out.csv")
        header, *rows = read_rows(bench.folder / "out.csv")
        return statistics.fmean(
            -math.log(float(row[header.index(f"P({target}={row[names.index(target)]})")])) for row in rows
        )

    def losses(train: Path) -> list[float]:
        bench.learn(train, "--study", "states.toml", "-o", "train.run")
        ours = [statistics.fmean(loss(average, target) for target in TARGETS) for average in ["posterior", "best"]]
        return [*ours, float(bench.bnlearn("predict", train, test, *TARGETS).output)]

    results = {size: zip(*(losses(bench.sample("alarm", size, seed)) for seed in range(3))) for size in [100, 1000]}
    rows = [[f"{size:,}", *(f"{statistics.fmean(own):.4f}" for own in columns)] for size, columns in results.items()]
    return markdown(["Training rows", "Full average", "Best model", "bnlearn"], rows)


def interval_coverage(bench: Bench) -> str:
    """3,000 worlds of five variables, with the graph drawn from the fair prior and the tables from BDeu, learned
    through the library with all states declared and no cell limit."""
    rows = []
    for size in [100, 1000]:
        for line in bench.library("coverage", size, 3000).output.splitlines():
            query, hits, worlds = line.split("\t")
            error = math.sqrt(0.95 * 0.05 / int(worlds))
            rows.append([f"{size:,}", f"`{query}`", worlds, f"{int(hits) / int(worlds):.1%}", f"{error:.1%}"])
    return markdown(["Rows", "Quantity", "Worlds", "95% intervals that cover", "Sampling error"], rows)


def share_right(whole: Path, table: Path, filled: list[list[str]]) -> float:
    cells = (cell for rows in zip(read_rows(whole), read_rows(table), filled) for cell in zip(*rows))
    return statistics.fmean(truth == guess for truth, shown, guess in cells if not shown)


def missing_cells(bench: Bench) -> str:
    """Alarm with 10% of the cells blank. `impute` learns and fills. With `--method best` it does the same job as
    bnlearn's `structural.em`, from one network. Otherwise it averages over the posterior: for a second, or until its own
    stopping rule is met. Each is run with `bdeu`, which is the peer's model, and with the default score, `auto`. SHD is between
    equivalence classes, for the top model of `learn` with the same flags. The goal is a ratio of 20."""
    network, rows = bench.network("alarm"), []
    for size in [1000, 10_000]:
        whole = bench.sample("alarm", size)
        table, filled = bench.blanked(whole, 0.1), bench.folder / "filled.csv"
        peer = bench.bnlearn("em", table, filled)
        mark, distance = share_right(whole, table, read_rows(filled)), bench.distance(network, pairs(peer))
        rows.append([f"{size:,}", "structural.em", f"{peer.seconds:.1f}", f"{mark:.2%}", distance, ""])
        for score, method in product(["bdeu", "auto"], [" --method best", " --seconds 1", ""]):
            flags = f"--score {score}{method}"
            ours = bench.ours("impute", table, *flags.split(), "-o", filled)
            right = share_right(whole, table, read_rows(filled))
            distance = bench.distance(network, best_dag(bench.learn(table, *flags.split())))
            times = ratio(peer.seconds / ours.seconds, 20)
            tool, shown = f"`manydags {flags}`", judged(f"{right:.2%}", right >= mark)
            rows.append([f"{size:,}", tool, f"{ours.seconds:.2f}", shown, distance, times])
        right = share_right(whole, table, bench.pyagrum("impute", network, table).json())
        rows.append([f"{size:,}", "The true network", "", f"{right:.2%}", 0, ""])
    return markdown(["Rows", "Tool", "Seconds", "Imputed rightly", "SHD", "Ratio"], rows)
