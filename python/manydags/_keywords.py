"""Spells Python's values as a study file does, and shows progress."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from . import _core

Path = str | os.PathLike[str]


def quoted(name: object) -> str:
    return f"'{name}'" if '"' in str(name) else f'"{name}"'


def spelled_arcs(arcs: Any) -> Any:
    """Arcs given as text, as one (from, to) tuple, or as a list of either."""
    if isinstance(arcs, tuple) and not any("->" in str(end) or "--" in str(end) for end in arcs):
        return "->".join(map(quoted, arcs))
    if isinstance(arcs, list | tuple):
        return [arc if isinstance(arc, str) else spelled_arcs(tuple(arc)) for arc in arcs]
    return arcs


def spelled(key: str, value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if (
        key == "tiers"
        and not isinstance(value, str)
        and not any(isinstance(tier, str) and "<" in tier for tier in value)
    ):
        return " < ".join(tier if isinstance(tier, str) else ",".join(map(quoted, tier)) for tier in value)
    if key in ("require", "forbid", "effect"):
        return spelled_arcs(value)
    if key in ("type", "exposure", "missing") and isinstance(value, Mapping):
        mark = "<" if key == "type" else ","
        return [
            f"{name}={mark.join(map(str, own)) if isinstance(own, list | tuple) else own}"
            for name, own in value.items()
        ]
    if isinstance(value, range):
        return f"{value.start}..{value.stop - 1}"
    if key == "contrast" and isinstance(value, list | tuple):
        return " vs ".join(map(str, value))
    return value


def as_json(keywords: Mapping[str, Any]) -> str:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else list(value)

    return json.dumps({key: spelled(key, value) for key, value in keywords.items() if value is not None}, default=plain)


def resolved(keywords: Mapping[str, Any], study: Path | None = None) -> _core.Keywords:
    return _core.Keywords(as_json(keywords), study)


@contextmanager
def progress_bar(is_wanted: bool | None) -> Iterator[Callable[[str, float], None] | None]:
    """By default there is one in a terminal or a notebook, once a job has run for a second."""
    if is_wanted is None:
        is_wanted = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not is_wanted:
        yield None
        return
    from tqdm.auto import tqdm

    with tqdm(total=1.0, delay=1, leave=False, bar_format="{l_bar}{bar}| {elapsed}") as bar:

        def show(stage: str, fraction: float) -> None:
            bar.set_description(stage, refresh=False)
            bar.update(fraction - bar.n)

        yield show
