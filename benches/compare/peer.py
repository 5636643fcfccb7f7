"""pyAgrum's side of each comparison. It prints JSON, and times only its own work."""

import csv
import json
import random
import sys
import time
from typing import Any

import pyagrum as gum


def load(table: str) -> float:
    started = time.perf_counter()
    gum.BNLearner(table)
    return time.perf_counter() - started


def tabu(table: str) -> list[list[str]]:
    """The arcs that tabu search finds, with BDeu at ess 1."""
    learner = gum.BNLearner(table)
    learner.useScoreBDeu()
    learner.useNoPrior()
    learner.useLocalSearchWithTabuList()
    return [[learner.nameFromId(end) for end in arc] for arc in learner.learnDAG().arcs()]


def predict(network: str, table: str, target: str) -> float:
    """Rows a second, on the first 3,000 rows."""
    with open(table, newline="") as file:
        rows = [row for row, _ in zip(csv.DictReader(file), range(3000))]
    engine = gum.LazyPropagation(gum.loadBN(network))
    engine.addTarget(target)
    started = time.perf_counter()
    for row in rows:
        engine.setEvidence({name: label for name, label in row.items() if label and name != target})
        engine.posterior(target).tolist()
    return len(rows) / (time.perf_counter() - started)


def impute(network: str, table: str) -> list[list[str]]:
    """The table with each gap given its most probable value under the network."""
    model = gum.loadBN(network)
    engine = gum.LazyPropagation(model)
    with open(table, newline="") as file:
        names, *rows = csv.reader(file)
    for row in rows:
        engine.setEvidence({name: label for name, label in zip(names, row) if label})
        for index in [index for index, label in enumerate(row) if not label]:
            row[index] = model[names[index]].label(int(engine.posterior(names[index]).toarray().argmax()))
    return [names, *rows]


def queries(network: str, table: str) -> dict[str, float]:
    """Random queries with evidence from the table's rows; every other one has a do()."""
    chance, answers = random.Random(1), {}
    with open(table, newline="") as file:
        rows = list(csv.DictReader(file))
    for index, row in enumerate(rows[:30]):
        model = gum.loadBN(network)
        target, *given = chance.sample(sorted(row), chance.randint(2, 12))
        events = [f'{name}="{row[name]}"' for name in given]
        if index % 2:
            for parent in list(model.parents(given[0])):
                model.eraseArc(parent, model.idFromName(given[0]))
            model.cpt(given[0]).fillWith(1)
            events[0] = f"do({events[0]})"
        for name in model.names():
            model.cpt(name).normalizeAsCPT()
        engine = gum.LazyPropagation(model)
        engine.setEvidence({name: row[name] for name in given})
        answers[f'P({target}="{row[target]}" | {", ".join(events)})'] = engine.posterior(target)[{target: row[target]}]
    return answers


if __name__ == "__main__":
    gum.setNumberOfThreads(1)
    jobs: dict[str, Any] = {"load": load, "tabu": tabu, "predict": predict, "impute": impute, "queries": queries}
    print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:])))
