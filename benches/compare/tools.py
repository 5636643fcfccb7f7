"""Runs manydags and its peers on one core, and prepares their inputs."""

import csv
import gzip
import json
import os
import random
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
Arc = tuple[str, str]


@dataclass
class Timed:
    seconds: float
    megabytes: float
    output: str

    def json(self) -> Any:
        return json.loads(self.output)


def timed(command: list[Any], folder: Path, cores: int = 1) -> Timed:
    """The wall time and peak memory of a whole process, pinned to the last cores."""
    allowed = sorted(os.sched_getaffinity(0))[-cores:]
    with (folder / "stdout").open("w+") as output, (folder / "stderr").open("w+") as errors:
        started = time.perf_counter()
        pinned = ["time", "-f", "%M", "-o", "memory", "taskset", "-c", ",".join(map(str, allowed)), *map(str, command)]
        status = subprocess.run(pinned, cwd=folder, stdout=output, stderr=errors, check=False).returncode
        seconds = time.perf_counter() - started
    if status != 0:
        sys.exit(f"{command} failed:\n{(folder / 'stderr').read_text()[-2000:]}")
    return Timed(seconds, int((folder / "memory").read_text()) / 1024, (folder / "stdout").read_text())


def read_rows(path: Path) -> list[list[str]]:
    with path.open(newline="") as file:
        return list(csv.reader(file))


def arc_probabilities(run: Any) -> dict[Arc, float]:
    return {(arc["from"], arc["to"]): arc["probability"] for arc in run["arcs"]}


class Bench:
    """The tools, and a scratch folder."""

    def __init__(self, networks: Path, folder: Path) -> None:
        self.networks, self.folder = networks, folder
        build = ["cargo", "build", "--release", "--bins", "--bench", "library", "--message-format", "json"]
        lines = subprocess.run(build, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
        built = [item for item in map(json.loads, lines) if item.get("executable")]
        self.programs = {item["target"]["name"]: item["executable"] for item in built}

    def ours(self, *arguments: Any, cores: int = 1) -> Timed:
        return timed([self.programs["manydags"], *arguments], self.folder, cores)

    def learn(self, *arguments: Any, cores: int = 1) -> Timed:
        return self.ours("learn", *arguments, "--format", "json", "--top", 1, cores=cores)

    def library(self, *arguments: Any, cores: int = 1) -> Timed:
        return timed([self.programs["library"], *arguments], self.folder, cores)

    def bnlearn(self, job: str, *arguments: Any) -> Timed:
        return timed(
            [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_name("peer.R"), job, *arguments], self.folder
        )

    def pyagrum(self, job: str, *arguments: Any) -> Timed:
        return timed([sys.executable, Path(__file__).with_name("peer.py"), job, *arguments], self.folder)

    def gibby(self, table: Path, *flags: Any) -> tuple[Timed, dict[Arc, float]]:
        names, *rows = read_rows(table)
        states = [sorted(set(column)) for column in zip(*rows)]
        coded = [[labels.index(cell) for labels, cell in zip(states, row)] for row in rows]
        lines: list[Any] = [names, [len(labels) for labels in states], *coded]
        (self.folder / "table.dat").write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
        for old in self.folder.glob("results/*"):
            old.unlink()
        run = timed([os.environ["GIBBY"], "table.dat", "-d", 4, "-p", 1, *flags], self.folder)
        matrix = [line.split() for path in self.folder.glob("results/*_p_*") for line in path.read_text().splitlines()]
        return run, {(a, b): float(cell) for a, row in zip(names, matrix) for b, cell in zip(names, row)}

    def network(self, name: str) -> Path:
        path = self.folder / f"{name}.bif"
        path.write_bytes(gzip.decompress((self.networks / f"{name}.bif.gz").read_bytes()))
        return path

    def sample(self, name: str, rows: int, seed: int = 2027) -> Path:
        path = self.folder / f"{name}-{rows}-{seed}.csv"
        if not path.exists():
            self.ours("simulate", self.network(name), "--rows", rows, "--seed", seed, "-o", path)
        return path

    def blanked(self, table: Path, share: float) -> Path:
        """The table with this share of its cells missing completely at random."""
        chance, (names, *rows) = random.Random(1), read_rows(table)
        path = table.with_name(f"{table.stem}-blank-{share}.csv")
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(
                [names, *(["" if chance.random() < share else cell for cell in row] for row in rows)]
            )
        return path

    def score(self, table: Path, arcs: list[Arc]) -> float:
        """One scorer for every tool's graph: BDeu with ess 1. Constant columns are kept."""
        keep = ",".join(read_rows(table)[0]) if table.stat().st_size < 1e8 else None
        dag = ", ".join(f"{a}->{b}" for a, b in arcs)
        flags = ["--keep", keep] if keep else []
        return float(
            self.ours("score", table, "--dag", dag, *flags, "--format", "json").json()["log_marginal_likelihood"]
        )


def markdown(header: list[str], rows: list[list[Any]]) -> str:
    lines: list[list[Any]] = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(str(cell).replace("|", "\\|") for cell in line) + " |\n" for line in lines)
