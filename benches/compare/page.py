"""Tables and plots for the report. A figure in bold misses its goal."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.ticker import FuncFormatter, NullFormatter
from tools import ROOT, Timed

Curve = list[tuple[float, float]]


def markdown(header: list[str], rows: list[list[Any]]) -> str:
    lines: list[list[Any]] = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(str(cell).replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def judged(text: Any, is_met: bool) -> str:
    return str(text) if is_met else f"**{text}**"


def ratio(value: float, goal: float = 10, is_bound: bool = False) -> str:
    digits = 0 if value >= 30 else 1 if goal >= 10 else 2
    return judged(f"{'over ' * is_bound}{value:.{digits}f}", value >= goal)


def posterior_cell(run: Timed, is_in_time: bool = True) -> str:
    if run.json()["converged"]:
        return judged(f"{run.seconds:.2f}", is_in_time)
    return judged(f"{run.seconds:.0f}, error {run.json()['convergence']['largest_error']:.3f}", False)


def misses(sections: dict[str, str]) -> str:
    """Every row of the sections' tables that has a figure in bold."""
    found = []
    for title, text in sections.items():
        table = [line.strip("| ").split(" | ") for line in text.splitlines() if line.startswith("|")]
        for row in table[2:]:
            missed = [f"{name}: {cell.strip('*')}" for name, cell in zip(table[0], row) if cell.startswith("**")]
            if missed:
                link = f"[{title}](#{title.lower().replace(' ', '-')})"
                found.append([link, f"{table[0][0]}: {row[0]}; {table[0][1]}: {row[1].strip('*')}", "; ".join(missed)])
    return markdown(["Section", "Case", "What falls short"], found) if found else "None.\n"


def plot(name: str, axes: tuple[str, str], panels: dict[str, dict[str, Curve]]) -> str:
    """Saves log-log panels side by side, and returns the Markdown that shows them."""
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": name, "font.size": 9})
    figure, grid = plt.subplots(1, len(panels), figsize=(max(5, 2.8 * len(panels)), 3), sharey=True, squeeze=False)
    for panel, (title, curves) in zip(grid[0], panels.items()):
        for label, curve in curves.items():
            panel.loglog(*zip(*curve), marker=".", label=label)
        panel.set(title=title, xlabel=axes[0])
        panel.grid(alpha=0.3)
        for axis in [panel.xaxis, panel.yaxis]:
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
            axis.set_minor_formatter(NullFormatter())
    grid[0][0].set(ylabel=axes[1])
    grid[0][0].legend()
    figure.tight_layout()
    figure.savefig(ROOT / f"reports/{name}.svg", metadata={"Date": None, "Creator": None})
    return f"\n![{axes[1]} against {axes[0].lower()}]({name}.svg)\n"
