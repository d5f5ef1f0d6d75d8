"""Times two whole jobs with this checkout's code and with an earlier release's, each in a fresh process.

    git worktree add ../release 986ef70
    python benchmarks/against_release.py ../release [--jobs tune export] [--seeds 0 1 2]

`tune` is `tf-fair tune adult --max-rnd 0.05`, with its held-out figures. `export` publishes and checks a
ranker for 2,000 columns.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

JOBS = ("tune", "export")
MISSED_BUDGET = 3
EXPORT = """
import os, time
import numpy as np, pandas as pd
from tf_fair.data import Schema, Task
from tf_fair.export import publish
from tf_fair.models import DirectRanker

random = np.random.default_rng(0)
columns = {f"c{n}": random.normal(size=200) if n % 4 else random.choice([*"abcd"], 200) for n in range(2000)}
frame = pd.DataFrame(columns | {"sex": random.choice(["f", "m"], 200), "hired": random.integers(0, 2, 200)})
model = DirectRanker(Schema.infer(frame, Task("hired", "sex")))
start, cpu = time.perf_counter(), sum(os.times()[:4])
publish(model, "model")
print(time.perf_counter() - start, sum(os.times()[:4]) - cpu)
"""


def python(code, folder, *arguments):
    """Runs from an empty folder, so that only `code` can supply tf_fair."""
    environment = os.environ | {"PYTHONPATH": str(code)}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    if done.returncode not in (0, MISSED_BUDGET):
        sys.exit(done.stderr)
    return done.stdout


def cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def tune(code, seed):
    with tempfile.TemporaryDirectory() as folder:
        start, cpu = time.perf_counter(), cpu_of_children()
        python(code, folder, *f"-m tf_fair tune adult --max-rnd 0.05 --seed {seed} --out run".split())
        times = {"seconds": time.perf_counter() - start, "cpu_seconds": cpu_of_children() - cpu}
        report = json.loads(Path(folder, "run/report.json").read_text())
    return (
        times
        | {name: report["metrics"][name] for name in ("ndcg@500", "rnd")}
        | {"met": report["budget"]["met"]}
    )


def export(code, seed):
    with tempfile.TemporaryDirectory() as folder:
        times = map(float, python(code, folder, "-c", EXPORT).split()[-2:])
    return dict(zip(("seconds", "cpu_seconds"), times, strict=True))


def ratios(release, jobs=JOBS, seeds=(0,)):
    """Each job's time over the release's. The two take turns, and figures are means over the seeds."""
    codes = {"release": Path(release).resolve(), "ours": Path(__file__).resolve().parents[1]}
    if not (codes["release"] / "tf_fair").is_dir():
        sys.exit(f"{release} is no checkout of tf-fair.")
    results = {}
    for job in jobs:
        turns = [
            {side: {"tune": tune, "export": export}[job](code, seed) for side, code in codes.items()}
            for seed in seeds
        ]
        means = {
            side: {name: sum(turn[side][name] for turn in turns) / len(turns) for name in turns[0][side]}
            for side in codes
        }
        results[f"{job}_over_release"] = means["ours"]["seconds"] / means["release"]["seconds"]
        results[f"{job}_cpu_over_release"] = means["ours"]["cpu_seconds"] / means["release"]["cpu_seconds"]
        results[job] = means
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release", help="a checkout of the earlier release")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    print(json.dumps(ratios(**vars(parser.parse_args())), indent=2))
