"""Time and peak memory of `train`, `score` and `transform` on Parquet files of 1 and 10 million rows.

    python benchmarks/streaming.py [--rows 1000000 10000000]

Each command runs in a process of its own, as a user would start it. Training reads the file once.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tf_fair.data import write_table

PIECE_ROWS = 100_000


def pieces(rows):
    random = np.random.default_rng(0)
    for _ in range(rows // PIECE_ROWS):
        group, numbers = random.random(PIECE_ROWS) < 0.3, random.normal(size=(PIECE_ROWS, 8))
        numbers[:, 0] -= group
        yield pd.DataFrame(numbers, columns=[f"x{index}" for index in range(8)]).assign(
            job=random.choice(["clerk", "driver", "nurse", "teacher"], PIECE_ROWS),
            group=np.where(group, "b", "a"),
            label=numbers[:, :3].sum(axis=1) + random.normal(size=PIECE_ROWS) > 1,
        )


def measure(*arguments):
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "tf_fair", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments[0]} failed.")
    return f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 1024:,.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as directory:
            table, run, out = (Path(directory) / name for name in ("table.parquet", "run", "out.parquet"))
            write_table(pieces(rows), table)
            found = {"train": measure("train", table, "--label=label", "--sensitive=group", "--out", run)}
            found |= {name: measure(name, run, table, "--out", out) for name in ("score", "transform")}
            print(f"{rows:,} rows:", "; ".join(f"{name} {cost}" for name, cost in found.items()), flush=True)


if __name__ == "__main__":
    main()
