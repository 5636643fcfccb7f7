import pathlib
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def data():
    return pathlib.Path(__file__).parents[2] / "data"


@pytest.fixture
def command():
    def run(*arguments):
        program = "import sys; from manydags._command import main; sys.exit(main())"
        return subprocess.run(
            [sys.executable, "-c", program, *map(str, arguments)], check=True, capture_output=True, text=True
        ).stdout

    return run


@pytest.fixture
def mixed():
    random = np.random.default_rng(1)
    age = random.normal(50, 10, 300).round(1)
    grade = pd.cut(age + random.normal(0, 8, 300), [-99, 45, 55, 199], labels=["low", "mid", "high"])
    frame = pd.DataFrame({"age": age, "grade": grade, "ill": age + random.normal(0, 9, 300) > 55})
    frame["country"] = random.choice(["NA", "US"], 300)
    return frame.set_axis(range(1000, 1300))
