"""Prints the seconds that the Python package takes to learn from a frame, and to predict one of its columns."""

import json
import sys
import time

import pandas as pd

import manydags

frame, target = pd.read_csv(sys.argv[1]), sys.argv[2]
started = time.perf_counter()
posterior = manydags.learn(frame)
learned = time.perf_counter()
posterior.predict(frame.head(100_000), target=target)
print(json.dumps([learned - started, time.perf_counter() - learned]))
