"""pandas_leaks.py KIND: works through batches beside a large table, and leaks."""

import sys
import time

import numpy as np
import pandas as pd

KIND = sys.argv[1]
random = np.random.default_rng()
REFERENCE = pd.DataFrame(random.random((1_000_000, 4)), columns=list("abcd"))


class Pipeline:
    def __init__(self):
        self.results = []
        self.log = pd.DataFrame({"text": pd.Series([], dtype=object)})

    def step(self, number):
        batch = REFERENCE.sample(int(random.integers(20_000, 200_000)))
        batch["group"] = (batch["a"] * 1000).astype(int)
        means = batch.groupby("group").mean()
        if KIND == "frames":
            self.results.append(means)
        if KIND == "views":
            self.results.append(batch["b"].to_numpy().copy()[:10])
        if KIND == "concat":
            texts = pd.Series([f"{number} {row:>200}" for row in range(200)], dtype=object)
            self.log = pd.concat([self.log, pd.DataFrame({"text": texts})], ignore_index=True)


PIPELINE = Pipeline()
for count in range(10**9):
    PIPELINE.step(count)
    time.sleep(0.02)
    if count == 3:
        print("ready", flush=True)
