"""Times manydags beside its peers, and rewrites reports/benchmarks.md."""

import argparse
import inspect
import os
import re
import tempfile
from pathlib import Path

import answers
import learning
from tools import ROOT, Bench

SECTIONS = [
    learning.family_scoring,
    learning.time_to_accuracy,
    learning.best_network,
    learning.wide_tables,
    learning.long_tables,
    answers.prediction_speed,
    answers.inference,
    answers.held_out_loss,
    answers.interval_coverage,
    answers.missing_cells,
]

PREAMBLE = """# Benchmarks

Written by `GIBBY=/path/to/gibby python benches/compare NETWORKS`, where NETWORKS is a folder of the bnlearn
repository's networks as `NAME.bif.gz`. It needs GNU time, Python with pyAgrum, and R with bnlearn (set `RSCRIPT` if
`Rscript` is not on the path). It takes about 15 minutes; `--only` reruns some sections.

Each time is the wall time of a whole process pinned to one core, unless its section says otherwise, and both tools
in a row ran in the same sitting. Tables are simulated by `manydags simulate`. Hardware: {processor}, {cores} cores.
Peers: Gibby, bnlearn 5.1 and pyAgrum 3.3.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", type=Path)
    parser.add_argument("--only", nargs="+", choices=[section.__name__ for section in SECTIONS])
    arguments = parser.parse_args()
    report = ROOT / "reports/benchmarks.md"
    parts = report.read_text().split("\n## ")[1:] if report.exists() else []
    texts = {part.split("\n")[0]: part for part in parts}
    titles = [section.__name__.replace("_", " ").capitalize() for section in SECTIONS]
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["an unnamed processor"]
    preamble = PREAMBLE.format(processor=processor[0], cores=os.cpu_count())
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.networks.resolve(), Path(folder))
        for section, title in zip(SECTIONS, titles):
            if not arguments.only or section.__name__ in arguments.only:
                texts[title] = f"{title}\n\n{inspect.getdoc(section)}\n\n{section(bench)}"
                print(texts[title], flush=True)
                report.write_text("\n## ".join([preamble, *(texts[title] for title in titles if title in texts)]))


main()
