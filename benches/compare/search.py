"""The best network, beside the tabu searches of bnlearn and pyAgrum."""

from functools import partial
from pathlib import Path

from page import judged, markdown, ratio
from tools import Bench, Timed, best_dag, middle, pairs

BEST = ["--method", "best", "--graph-prior", "uniform"]


def true_score(bench: Bench, name: str, table: Path) -> float:
    return bench.score(table, pairs(bench.bnlearn("truth", bench.network(name))))


def best_network(bench: Bench) -> str:
    """`--method best --graph-prior uniform` against tabu search, all with BDeu at ess 1. A score is the graph's log
    marginal likelihood minus the true DAG's, all by `manydags score`. The ratio is to the peer with the better score;
    where that peer takes under a second there is no goal. On link the peers are stopped after twelve times our time."""
    rows = []
    for name, size in [
        ("alarm", 10_000),
        ("win95pts", 5000),
        ("andes", 1000),
        ("andes", 10_000),
        ("pigs", 1000),
        ("link", 5000),
    ]:
        table = bench.sample(name, size)
        truth, ours = (
            true_score(bench, name, table),
            middle(partial(bench.learn, table, *BEST), 1 if name == "link" else 5),
        )
        limit = 12 * ours.seconds if name == "link" else None
        bnlearn, pyagrum = (
            bench.bnlearn("tabu", table, limit=limit),
            bench.pyagrum("tabu", bench.without_constants(table), limit=limit),
        )
        peers: list[tuple[float | None, Timed]] = [
            (bench.score(table, pairs(bnlearn)) - truth if bnlearn.finished else None, bnlearn),
            (bench.score(table, pyagrum.json()) - truth if pyagrum.finished else None, pyagrum),
        ]
        own = bench.score(table, best_dag(ours)) - truth
        mark, rival = max(
            ((score, run) for score, run in peers if score is not None),
            default=(0.0, bnlearn),
            key=lambda peer: peer[0],
        )
        cells = [f"{run.seconds:.2f} s, {'unfinished' if score is None else f'{score:+.0f}'}" for score, run in peers]
        times = rival.seconds / ours.seconds
        shown = ratio(times, is_bound=not rival.finished) if rival.seconds > 1 else f"{times:.1f}"
        rows.append([name, f"{size:,}", judged(f"{ours.seconds:.2f} s, {own:+.0f}", own >= mark - 0.01), *cells, shown])
    return markdown(["Table", "Rows", "manydags", "bnlearn", "pyAgrum", "Ratio"], rows)
