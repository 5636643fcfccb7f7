"""Graphs of measurements, beside FLOP and BiDAG."""

import time
from functools import partial
from pathlib import Path

import flopsearch
import numpy as np
import pandas as pd
from networks import simulated
from page import judged, markdown, ratio
from tools import AUTO, Arc, Bench, arc_probabilities, best_dag, largest_gap, middle, pairs, read_rows, write_rows

BGE = ("--score", "bge")


def flop(table: Path) -> tuple[float, list[Arc]]:
    """FLOP's seconds without reading, and its arcs. An open link goes both ways."""
    values, started = pd.read_csv(table).to_numpy(float), time.perf_counter()
    marks = np.asarray(flopsearch.flop(values, 2.0, restarts=20))
    return time.perf_counter() - started, [(f"v{a}", f"v{b}") for a, b in np.argwhere((marks > 0) | (marks.T == 2))]


def links(arcs: list[Arc]) -> set[frozenset[str]]:
    return set(map(frozenset, arcs))


def networks_of_measurements(bench: Bench) -> str:
    """Wrong or missing links in the default's best model, on 1,000 rows of a random network. In a skewed table every
    other column is exponentiated, and a mixed one has normal, binary and Poisson columns. FLOP (20 restarts) finds one
    graph of linear normal families; the goal is at most three more wrong links than it has. manydags samples the
    posterior, on one core."""
    lines = []
    for kind, size, degree in [
        ("normal", 20, 4),
        ("skewed", 20, 3),
        ("normal", 50, 4),
        ("mixed", 15, 3),
        ("mixed", 30, 3),
    ]:
        table, arcs = simulated(bench, kind, size, degree, 1000)
        ours, (_, theirs) = bench.learn(table, *AUTO), flop(table)
        own, peer = (len(links(graph) ^ links(arcs)) for graph in [best_dag(ours), theirs])
        lines.append([kind.capitalize(), size, len(arcs), judged(own, own <= peer + 3), peer, f"{ours.seconds:.1f}"])
    return markdown(["Table", "Variables", "Links", "Wrong", "FLOP's", "Seconds"], lines)


def best_gaussian_graph(bench: Bench) -> str:
    """`--score bge --method best` on 1,000 rows of a random linear network, against FLOP with 20 restarts, whose time
    leaves out reading the file. The goal is a ratio of 2, and a graph whose BGe score and fair prior are together at
    least those of FLOP's, by `manydags score`."""

    def score(table: Path, arcs: list[Arc]) -> float:
        dag = ", ".join(f"{a}->{b}" for a, b in arcs)
        found = bench.ours("score", table, *BGE, "--dag", dag, "--format", "json").json()
        return float(found["log_marginal_likelihood"] + found["log_prior"])

    lines = []
    for size, degree in [(50, 4), (100, 4), (100, 8), (200, 4), (500, 4)]:
        table, _ = simulated(bench, "normal", size, degree, 1000)
        ours, (seconds, marks) = middle(partial(bench.learn, table, *BGE, "--method", "best")), flop(table)
        theirs = pairs(bench.bnlearn("extend", table, write_rows(bench.folder / "marks.csv", marks)))
        lead = score(table, best_dag(ours)) - score(table, theirs)
        times = [f"{ours.seconds:.2f}", f"{seconds:.2f}", ratio(seconds / ours.seconds, 2)]
        lines.append([size, degree, *times, judged(f"{lead + 1e-6:+.1f}", lead > -1e-6)])
    return markdown(["Variables", "Degree", "manydags, s", "FLOP, s", "Ratio", "Score above FLOP's"], lines)


def gaussian_posterior(bench: Bench) -> str:
    """Default runs of `--score bge` on 1,000 rows of a random linear network, with four seeds, whose arcs should be
    within 0.05 of each other. BiDAG has two seeds of its iterative search and then its order MCMC, at their default
    lengths, from the skeleton of bnlearn's PC algorithm. It is not run on 100 variables."""
    lines = []
    for size, degree in [(50, 4), (100, 8)]:
        table, _ = simulated(bench, "normal", size, degree, 1000)
        runs = [bench.learn(table, *BGE, "--seed", seed) for seed in range(1, 5)]
        gap, seconds = (
            largest_gap([arc_probabilities(run.json()) for run in runs]),
            np.mean([run.seconds for run in runs]),
        )
        converged, peer = sum(run.json()["converged"] for run in runs), [""] * 3
        if size == 50:
            theirs = [bench.bnlearn("bidag", table, seed, f"bidag{seed}.csv").seconds for seed in [1, 2]]
            arcs = [
                {(a, b): float(share) for a, b, share in read_rows(bench.folder / f"bidag{seed}.csv")[1:]}
                for seed in [1, 2]
            ]
            peer = [f"{np.mean(theirs):.1f}", f"{largest_gap(arcs):.3f}", ratio(float(np.mean(theirs) / seconds))]
        figures = [judged(f"{converged} of 4", converged == 4), judged(f"{gap:.3f}", gap <= 0.05), f"{seconds:.1f}"]
        lines.append([size, degree, *figures, *peer])
    header = ["Variables", "Degree", "Converged", "Largest gap", "Mean, s", "BiDAG, s", "BiDAG's gap", "Ratio"]
    return markdown(header, lines)
