"""Runs Gibby, whose executable is named by the environment variable GIBBY."""

import math
import os
import statistics
from pathlib import Path

from page import Curve
from tools import Arc, Timed, gaps, read_rows, timed

CHECKPOINTS = 100


class Gibby:
    """Gibby on one table, with the fair prior."""

    def __init__(self, table: Path, most_parents: int = 4) -> None:
        self.names, *rows = read_rows(table)
        self.folder, self.most_parents = table.with_suffix(".gibby"), most_parents
        states = [sorted(set(column)) for column in zip(*rows)]
        coded = [" ".join(str(labels.index(cell)) for labels, cell in zip(states, row)) for row in rows]
        self.folder.mkdir(exist_ok=True)
        header = [" ".join(self.names), " ".join(str(len(labels)) for labels in states)]
        (self.folder / "table.dat").write_text("\n".join([*header, *coded, ""]))
        self.paces: dict[str, tuple[float, float]] = {}

    def run(self, flags: str) -> Timed:
        for old in self.folder.glob("results/*"):
            old.unlink()
        return timed([os.environ["GIBBY"], "table.dat", "-d", self.most_parents, "-p", 1, *flags.split()], self.folder)

    def pace(self, flags: str) -> tuple[float, float]:
        """The seconds before sampling starts, and roughly those of an iteration."""
        if flags not in self.paces:
            scoring, iterations = self.run(f"{flags} -iter 0").seconds, 300
            sampling = self.run(f"{flags} -iter {iterations} -burnin 0 -R 1").seconds - scoring
            self.paces[flags] = (scoring, max(sampling, 0.05 * scoring) / iterations)
        return self.paces[flags]

    def sample(self, flags: str, seconds: float, seed: int) -> list[tuple[float, dict[Arc, float]]]:
        """Its running estimates over about this long a sampling, each with the time since the process began."""
        scoring, each = self.pace(flags)
        step = max(1, round(seconds / each / CHECKPOINTS))
        run = self.run(f"{flags} -iter {step * CHECKPOINTS} -burnin {step} -iPPE {step} -R {seed}")
        cells = next(self.folder.glob("results/*iPPE*")).read_text().split()
        arcs = [(a, b) for a in self.names for b in self.names]
        estimates = []
        for index in range(CHECKPOINTS):
            matrix = map(float, cells[index * len(arcs) : (index + 1) * len(arcs)])
            moment = scoring + (run.seconds - scoring) * (index + 2) / (CHECKPOINTS + 1)
            estimates.append((moment, {arc: share for arc, share in zip(arcs, matrix) if share}))
        return estimates

    def errors(self, flags: str, seconds: float, seeds: range, truth: dict[Arc, float]) -> Curve:
        """The median time and error at each checkpoint."""
        runs = [
            [(moment, math.hypot(*gaps(arcs, truth))) for moment, arcs in self.sample(flags, seconds, seed)]
            for seed in seeds
        ]
        return [
            (statistics.median(point[0] for point in points), statistics.median(point[1] for point in points))
            for points in zip(*runs)
        ]
