"""Scoring, arc probabilities and the best network, beside Gibby and bnlearn."""

import gzip
import json
import math
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tools import ROOT, Arc, Bench, Timed, arc_probabilities, markdown

LIKE_GIBBY = ["--max-parents", 4, "--max-cells", "none", "--method", "mcmc"]
Sampler = Callable[[float, int], tuple[Timed, dict[Arc, float]]]


def pairs(run: Timed) -> list[Arc]:
    return [(line.split(",")[0], line.split(",")[1]) for line in run.output.splitlines()]


def best_dag(run: Timed) -> list[Arc]:
    return [(a, b) for a, b in run.json()["models"][0]["dag"]]


def gaps(first: dict[Arc, float], second: dict[Arc, float]) -> list[float]:
    return [abs(first.get(arc, 0) - second.get(arc, 0)) for arc in {*first, *second}]


def family_scoring(bench: Bench) -> str:
    """Every family of alarm with at most four parents, on 1,000 rows. Gibby runs with `-P 0`, its fastest rate."""
    table = bench.sample("alarm", 1000)
    ours, (gibby, _) = bench.library("families", table, 4), bench.gibby(table, "-P", 0, "-iter", 0)
    families = int(ours.output)
    rates = [f"{families / run.seconds:,.0f}" for run in (ours, gibby)]
    header = ["Families", "manydags, a second", "Gibby, a second", "Ratio"]
    return markdown(header, [[f"{families:,}", *rates, f"{gibby.seconds / ours.seconds:.1f}"]])


def time_to(level: float, truth: dict[Arc, float], sampler: Sampler, effort: float, growth: float) -> float:
    """Raises the effort until the median error of five seeds is below the level, and interpolates in logs."""
    before = None
    while True:
        runs = [sampler(effort, seed) for seed in range(1, 6)]
        seconds = statistics.median(run.seconds for run, _ in runs)
        error = statistics.median(math.hypot(*gaps(arcs, truth)) for _, arcs in runs)
        if error <= level:
            share = math.log(before[1] / level) / math.log(before[1] / error) if before else 1.0
            return float((before[0] if before else seconds) ** (1 - share) * seconds**share)
        before, effort = (seconds, error), effort * growth


def time_to_accuracy(bench: Bench) -> str:
    """Seconds until the root of the summed squared arc errors falls to the level, as the median of five seeds.
    The tables and references are those of `tests/data`, where each reference is two long runs of Gibby.
    Both tools allow four parents. Gibby has its default flags, and only its number of iterations varies."""

    def ours(table: Path, seconds: float, seed: int) -> tuple[Timed, dict[Arc, float]]:
        run = bench.learn(table, *LIKE_GIBBY, "--seconds", seconds, "--seed", seed)
        return run, arc_probabilities(run.json())

    def gibby(table: Path, iterations: float, seed: int) -> tuple[Timed, dict[Arc, float]]:
        return bench.gibby(table, "-iter", int(iterations), "-R", seed)

    rows = []
    for name, level in [("insurance", 0.06), ("alarm", 0.08), ("hailfinder", 0.12)]:
        table, data = bench.folder / f"{name}.csv", ROOT / "tests/data"
        table.write_bytes(gzip.decompress((data / f"{name}-1000.csv.gz").read_bytes()))
        reference = json.loads((data / f"{name}-1000.json").read_text())["arcs"]
        truth = {(arc.split("->")[0], arc.split("->")[1]): share for arc, share in reference.items()}
        own = time_to(level, truth, partial(ours, table), 0.05, 1.5)
        peer = time_to(level, truth, partial(gibby, table), 600, 3)
        rows.append([name, level, f"{own:.2f}", f"{peer:.1f}", f"{peer / own:.0f}"])
    return markdown(["1,000 rows of", "Level", "manydags", "Gibby", "Ratio"], rows)


def best_network(bench: Bench) -> str:
    """`--method best --graph-prior uniform` against bnlearn's `tabu`, both with BDeu at ess 1.
    A score is the graph's log marginal likelihood minus the true DAG's, all by `manydags score`."""
    rows = []
    for name, size in [("alarm", 10000), ("win95pts", 5000), ("andes", 1000), ("pigs", 1000)]:
        table = bench.sample(name, size)
        truth = bench.score(table, pairs(bench.bnlearn("truth", bench.network(name))))
        ours, peer = bench.learn(table, "--method", "best", "--graph-prior", "uniform"), bench.bnlearn("tabu", table)
        scores = [f"{bench.score(table, arcs) - truth:+.0f}" for arcs in (best_dag(ours), pairs(peer))]
        ratio = f"{peer.seconds / ours.seconds:.1f}"
        rows.append([f"{name}, {size:,}", f"{ours.seconds:.2f}", scores[0], f"{peer.seconds:.2f}", scores[1], ratio])
    return markdown(["Rows of", "manydags, s", "Score", "bnlearn, s", "Score", "Ratio"], rows)


def wide_tables(bench: Bench) -> str:
    """Default runs on 1,000 rows, with four seeds."""
    rows = []
    for name in ["andes", "pigs"]:
        runs = [bench.learn(bench.sample(name, 1000), "--seed", seed) for seed in range(1, 5)]
        arcs = [arc_probabilities(run.json()) for run in runs]
        gap = max(max(gaps(a, b)) for a in arcs for b in arcs)
        converged = sum(run.json()["converged"] for run in runs)
        seconds, memory = statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs)
        rows.append(
            [
                name,
                len(runs[0].json()["variables"]),
                f"{converged} of 4",
                f"{gap:.3f}",
                f"{seconds:.1f}",
                f"{memory:.0f}",
            ]
        )
    return markdown(["Table", "Variables", "Converged", "Largest gap between seeds", "Median seconds", "Peak MB"], rows)


def long_tables(bench: Bench) -> str:
    """Rows of alarm. Loading is `inspect` against the construction of pyAgrum's `BNLearner`, without Python's start."""
    rows = []
    for size in [100_000, 1_000_000]:
        table = bench.sample("alarm", size)
        load = min((bench.ours("inspect", table) for _ in range(3)), key=lambda run: run.seconds)
        peer, learn = min(bench.pyagrum("load", table).json() for _ in range(3)), bench.learn(table)
        figures = [f"{load.seconds:.2f}", f"{load.megabytes:.0f}", f"{peer:.2f}", f"{peer / load.seconds:.1f}"]
        rows.append([f"{size:,}", *figures, f"{learn.seconds:.1f}", f"{learn.megabytes:.0f}"])
    return markdown(["Rows", "Load, s", "MB", "pyAgrum load, s", "Ratio", "Full posterior, s", "MB"], rows)
