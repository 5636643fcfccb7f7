"""Scoring and arc probabilities, beside Gibby and bnlearn's bootstrap."""

import math
import statistics
from functools import partial
from pathlib import Path

from gibby import Gibby
from page import Curve, judged, markdown, plot, ratio
from tools import Arc, Bench, arc_probabilities, best_dag, gaps, largest_gap, middle, pairs, read_rows

LIKE_GIBBY = ["--max-parents", 4, "--max-cells", "none", "--method", "mcmc"]
LEVEL = 0.1
FEW_LARGE_MOVES = "-REV 20 -MBR 10"
GIBBY_FLAGS = [
    f"{lists} {moves}".strip() for lists in ["", "-K 12 -d 4 2", "-K 20 -d 4 1"] for moves in ["", FEW_LARGE_MOVES]
]


def family_scoring(bench: Bench) -> str:
    """Every family up to a number of parents, through the library's `score_families`. Gibby runs with `-P 0 -iter 0`,
    which scores the same families at its fastest rate."""
    rows = []
    cases = [("alarm", 1000, 4), ("alarm", 20_000, 3), ("hailfinder", 1000, 3), ("hepar2", 1000, 3), ("andes", 1000, 2)]
    for name, size, parents in cases:
        table = bench.without_constants(bench.sample(name, size))
        ours, gibby = (
            middle(partial(bench.library, "families", table, parents)),
            Gibby(table, parents).run("-P 0 -iter 0"),
        )
        families = int(ours.output)
        rates = [f"{families / run.seconds:,.0f}" for run in (ours, gibby)]
        rows.append([f"{name}, {size:,}", parents, f"{families:,}", *rates, ratio(gibby.seconds / ours.seconds)])
    return markdown(["Rows of", "Parents", "Families", "manydags, a second", "Gibby, a second", "Ratio"], rows)


def crossing(curve: Curve) -> float | None:
    """When the error first falls to the level, interpolated in logs."""
    for (before, above), (moment, error) in zip([curve[0], *curve], curve):
        if error <= LEVEL:
            share = math.log(above / LEVEL) / math.log(above / error) if above > LEVEL else 1.0
            return float(before ** (1 - share) * moment**share)
    return None


def our_errors(bench: Bench, table: Path, truth: dict[Arc, float]) -> Curve:
    curve = []
    for seconds in [0.05, 0.075, 0.11, 0.17, 0.25, 0.4, 0.6, 1, 2]:
        runs = [bench.learn(table, *LIKE_GIBBY, "--seconds", seconds, "--seed", seed) for seed in range(1, 6)]
        errors = [math.hypot(*gaps(arc_probabilities(run.json()), truth)) for run in runs]
        curve.append((statistics.median(run.seconds for run in runs), statistics.median(errors)))
    return curve


def best_flags(gibby: Gibby, choices: list[str], truth: dict[Arc, float]) -> str:
    def promise(flags: str) -> float:
        """When it would reach the level, if the error went on falling as the root of the time."""
        curve, scoring = gibby.errors(flags, 5, range(11, 12), truth), gibby.pace(flags)[0]
        return crossing(curve) or scoring + (curve[-1][0] - scoring) * (curve[-1][1] / LEVEL) ** 2

    return min(choices, key=promise)


def time_to_accuracy(bench: Bench) -> str:
    """Seconds until the root of the summed squared arc errors falls to 0.1, as the median of five seeds, on 1,000 rows
    with at most four parents. Gibby's flags are the best of six in a trial on the same table: all parent sets,
    `-K 12 -d 4 2` or `-K 20 -d 4 1`, each with its default moves and with `-REV 20 -MBR 10`. On hepar2 scoring all
    sets takes it longer than a whole run with candidates, so that is not tried. Its errors are read from its running
    estimates (`-iPPE`), with the sampling time shared evenly among them; those of manydags are from separate processes.

    The reference is a 20-second run of manydags with another seed. Gibby's error falls towards it too,
    which checks it. Duetto has not been measured."""
    rows, panels = [], {}
    for name, seconds in [("insurance", 8), ("alarm", 12), ("hailfinder", 20), ("hepar2", 20)]:
        table = bench.without_constants(bench.sample(name, 1000))
        truth = arc_probabilities(bench.learn(table, *LIKE_GIBBY, "--seconds", 20, "--seed", 99).json())
        gibby = Gibby(table)
        flags = best_flags(gibby, GIBBY_FLAGS[2:] if name == "hepar2" else GIBBY_FLAGS, truth)
        ours, theirs = our_errors(bench, table, truth), gibby.errors(flags, seconds, range(1, 6), truth)
        panels[name] = {"manydags": ours, "Gibby": theirs[:9] + theirs[9::10]}
        own, peer = crossing(ours) or math.inf, crossing(theirs)
        shown = f"{peer:.1f}" if peer else f"over {theirs[-1][0]:.0f}"
        times = ratio((peer or theirs[-1][0]) / own, is_bound=peer is None)
        rows.append([name, f"`{flags}`" if flags else "default", f"{own:.2f}", shown, f"{theirs[-1][1]:.3f}", times])
    header = ["Table", "Gibby's flags", "manydags, s", "Gibby, s", "Gibby's last error", "Ratio"]
    return markdown(header, rows) + plot("accuracy", ("Seconds", "Error of the arcs"), panels)


def wide_tables(bench: Bench) -> str:
    """Default runs on 1,000 rows, with four seeds. The goal is convergence, with every arc within 0.05 between seeds,
    in under 40 s. Gibby has two seeds, `-K 16 -d 4 1`, and about 40 s of sampling."""
    rows = []
    for name in ["andes", "pigs"]:
        table = bench.without_constants(bench.sample(name, 1000))
        runs = [bench.learn(table, "--seed", seed) for seed in range(1, 5)]
        gap, slowest = largest_gap([arc_probabilities(run.json()) for run in runs]), max(run.seconds for run in runs)
        converged, memory = sum(run.json()["converged"] for run in runs), max(run.megabytes for run in runs)
        figures = [
            judged(f"{converged} of 4", converged == 4),
            judged(f"{gap:.3f}", gap <= 0.05),
            judged(f"{slowest:.1f}", slowest < 40),
        ]
        rows.append([name, "manydags", *figures, f"{memory:.0f}"])
    gibby = Gibby(bench.without_constants(bench.sample("andes", 1000)))
    ends = [gibby.sample("-K 16 -d 4 1", 40, seed)[-1] for seed in [1, 2]]
    rows.append(
        ["andes", "Gibby", "", f"{largest_gap([end[1] for end in ends]):.3f}", f"{max(end[0] for end in ends):.1f}", ""]
    )
    return markdown(["Table", "Tool", "Converged", "Largest gap between seeds", "Slowest, s", "Peak MB"], rows)


def arc_uncertainty(bench: Bench) -> str:
    """A default run on alarm against bnlearn's `boot.strength`: 200 resamples of hill climbing with BDeu. The Brier
    score sums, over ordered pairs, the squared gap between an arc's probability and the true DAG. SHD is between
    equivalence classes, for the top model and for `averaged.network`. The goal is a ratio of 20, and both lower."""
    network, rows = bench.network("alarm"), []
    truth = dict.fromkeys(pairs(bench.bnlearn("truth", network)), 1.0)
    for size in [1000, 10_000]:
        table = bench.sample("alarm", size)
        ours, peer = middle(partial(bench.learn, table)), bench.bnlearn("bootstrap", table, "strengths.csv")
        strengths = {
            (a, b): float(link) * float(way) for a, b, link, way in read_rows(bench.folder / "strengths.csv")[1:]
        }
        own_brier, brier = (math.hypot(*gaps(arcs, truth)) ** 2 for arcs in [arc_probabilities(ours.json()), strengths])
        own_distance, distance = (bench.distance(network, arcs) for arcs in [best_dag(ours), pairs(peer)])
        rows.append([f"{size:,}", "bootstrap", f"{peer.seconds:.1f}", distance, f"{brier:.1f}", ""])
        figures = [judged(own_distance, own_distance < distance), judged(f"{own_brier:.1f}", own_brier < brier)]
        rows.append([f"{size:,}", "manydags", f"{ours.seconds:.2f}", *figures, ratio(peer.seconds / ours.seconds, 20)])
    return markdown(["Rows", "Tool", "Seconds", "SHD", "Brier score", "Ratio"], rows)
