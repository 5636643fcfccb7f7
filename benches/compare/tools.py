"""Runs manydags and its peers on one core, and prepares their inputs."""

import csv
import gzip
import json
import math
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
AUTO = ("--score", "auto")
Arc = tuple[str, str]


@dataclass
class Timed:
    seconds: float
    megabytes: float
    output: str
    finished: bool

    def json(self) -> Any:
        return json.loads(self.output)


def timed(command: list[Any], folder: Path, cores: int = 1, limit: float | None = None) -> Timed:
    """The wall time and peak memory of a whole process, pinned to the last cores and stopped after `limit` seconds."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[-cores:]))
    stopper = ["timeout", "--signal", "KILL", "--foreground", limit] if limit else []
    with (folder / "stdout").open("w+") as output, (folder / "stderr").open("w+") as errors:
        started = time.perf_counter()
        pinned = ["time", "-f", "%M", "-o", "memory", "taskset", "-c", allowed, *stopper, *command]
        status = subprocess.run(
            list(map(str, pinned)), cwd=folder, stdout=output, stderr=errors, check=False
        ).returncode
        seconds = time.perf_counter() - started
    if status != 0 and seconds < (limit or math.inf):
        sys.exit(f"{command} failed:\n{(folder / 'stderr').read_text()[-2000:]}")
    megabytes = int((folder / "memory").read_text().split()[-1]) / 1024
    return Timed(seconds, megabytes, (folder / "stdout").read_text(), finished=status == 0)


def middle(run: Callable[[], Timed], times: int = 3) -> Timed:
    """The median of several runs, for jobs so short that one timing is noisy."""
    return sorted((run() for _ in range(times)), key=lambda own: own.seconds)[times // 2]


def write_rows(path: Path, rows: Iterable[Iterable[Any]]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def read_rows(path: Path) -> list[list[str]]:
    with path.open(newline="") as file:
        return list(csv.reader(file))


def arc_probabilities(run: Any) -> dict[Arc, float]:
    return {(arc["from"], arc["to"]): arc["probability"] for arc in run["arcs"]}


def gaps(first: dict[Arc, float], second: dict[Arc, float]) -> list[float]:
    return [abs(first.get(arc, 0) - second.get(arc, 0)) for arc in {*first, *second}]


def largest_gap(runs: list[dict[Arc, float]]) -> float:
    return max(max(gaps(a, b), default=0.0) for a in runs for b in runs)


def pairs(run: Timed) -> list[Arc]:
    return [(line.split(",")[0], line.split(",")[1]) for line in run.output.splitlines()]


def best_dag(run: Timed) -> list[Arc]:
    return [(a, b) for a, b in run.json()["models"][0]["dag"]]


class Bench:
    """The tools, and a scratch folder."""

    def __init__(self, data: Path, folder: Path) -> None:
        self.data, self.folder = data, folder
        build = ["cargo", "build", "--release", "--bins", "--bench", "library", "--message-format", "json"]
        lines = subprocess.run(build, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
        built = [item for item in map(json.loads, lines) if item.get("executable")]
        self.programs = {item["target"]["name"]: item["executable"] for item in built}

    def ours(self, *arguments: Any, cores: int = 1) -> Timed:
        """Runs the command. The peers have tables alone, so it uses BDeu unless a score is named."""
        has_score = arguments[0] in ("learn", "score", "impute") and "--score" not in arguments
        return timed([self.programs["manydags"], *arguments, *["--score", "bdeu"] * has_score], self.folder, cores)

    def learn(self, *arguments: Any, cores: int = 1) -> Timed:
        return self.ours("learn", *arguments, "--format", "json", "--top", 1, cores=cores)

    def library(self, *arguments: Any, cores: int = 1) -> Timed:
        return timed([self.programs["library"], *arguments], self.folder, cores)

    def bnlearn(self, job: str, *arguments: Any, limit: float | None = None) -> Timed:
        command = [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_name("peer.R"), job, *arguments]
        return timed(command, self.folder, limit=limit)

    def pyagrum(self, job: str, *arguments: Any, limit: float | None = None) -> Timed:
        return timed([sys.executable, Path(__file__).with_name("peer.py"), job, *arguments], self.folder, limit=limit)

    def python(self, *arguments: Any, cores: int = 1) -> Timed:
        return timed([sys.executable, Path(__file__).with_name("in_python.py"), *arguments], self.folder, cores)

    def network(self, name: str) -> Path:
        path = self.folder / f"{name}.bif"
        path.write_bytes(gzip.decompress((self.data / f"networks/{name}.bif.gz").read_bytes()))
        return path

    def sample(self, name: str, rows: int, seed: int = 2027) -> Path:
        path = self.folder / f"{name}-{rows}-{seed}.csv"
        if not path.exists():
            self.ours("simulate", self.network(name), "--rows", rows, "--seed", seed, "-o", path)
        return path

    def blanked(self, table: Path, share: float) -> Path:
        """The table with this share of its cells missing completely at random."""
        chance, (names, *rows) = random.Random(1), read_rows(table)
        blanked = (["" if chance.random() < share else cell for cell in row] for row in rows)
        return write_rows(table.with_name(f"{table.stem}-blank-{share}.csv"), [names, *blanked])

    def without_constants(self, table: Path) -> Path:
        """The table without its constant columns, which the tools treat differently."""
        columns = [column for column in zip(*read_rows(table)) if len(set(column[1:])) > 1]
        return write_rows(table.with_name(f"{table.stem}-varying.csv"), zip(*columns))

    def distance(self, network: Path, arcs: list[Arc]) -> int:
        """The structural Hamming distance between equivalence classes, by bnlearn's `shd`."""
        return int(self.bnlearn("shd", network, write_rows(self.folder / "arcs.csv", arcs)).output)

    def score(self, table: Path, arcs: list[Arc]) -> float:
        """One scorer for every tool's graph: BDeu with ess 1. Constant columns are kept."""
        with table.open() as file:
            keep = file.readline().strip()
        dag = ", ".join(f"{a}->{b}" for a, b in arcs)
        return float(
            self.ours("score", table, "--dag", dag, "--keep", keep, "--format", "json").json()[
                "log_marginal_likelihood"
            ]
        )
