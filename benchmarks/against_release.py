"""Times whole commands with this checkout's code and with an earlier release's, each in a fresh process.

    git worktree add ../release 551aa1c
    python benchmarks/against_release.py ../release [--jobs selection adversarial adjust] [--seeds 0 1 2]

The jobs are in `COMMANDS`, and come with their held-out figures. `selection` has fairlearn's reduction on
LightGBM beside it, which gives neither a proof nor an export. `export` publishes a ranker of 2,000 columns.
"""

import argparse
import compileall
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parents[1]
FOUR_FIFTHS = "--top-share 0.1 --min-impact-ratio 0.8"
COMMANDS = {
    "selection": f"tune adult {FOUR_FIFTHS}",
    "adversarial": "tune adult --method adversarial",
    "adjust": f"adjust scored.csv --score score --label income --sensitive sex {FOUR_FIFTHS}",
    "tune": "tune adult --max-rnd 0.05",
}
JOBS = (*COMMANDS, "export")
ADULT = """
import sys
import numpy as np, pandas as pd
from lightgbm import LGBMClassifier
from tf_fair.data import load_dataset

frame, _ = load_dataset("adult")
table = pd.get_dummies(frame.drop(columns=["income", "sex"]), dtype=float).to_numpy(float)
labels, groups, trees = (frame["income"] == ">50K").to_numpy(), frame["sex"], LGBMClassifier(verbose=-1)
"""
SCORED = """
from sklearn.model_selection import cross_val_predict

scores = cross_val_predict(trees, table, labels, cv=2, method="predict_proba")[:, 1]
frame.assign(score=scores).to_csv("scored.csv", index=False)
"""
# The reduction trains a classifier, so the cost of a false positive is what makes it select about a tenth.
FAIRLEARN = """
from fairlearn.reductions import DemographicParity, ErrorRate, ExponentiatedGradient

seen = np.random.default_rng(int(sys.argv[1])).random(len(frame)) < 0.8
bar = np.quantile(trees.fit(table[seen], labels[seen]).predict_proba(table[seen])[:, 1], 0.9)
parity, cost = DemographicParity(ratio_bound=0.9, ratio_bound_slack=0.0), {"fp": bar, "fn": 1 - bar}
reduction = ExponentiatedGradient(trees, parity, objective=ErrorRate(costs=cost), max_iter=15)
reduction.fit(table[seen], labels[seen], sensitive_features=groups[seen])
selected = reduction.predict(table[~seen], random_state=0) == 1
rates = pd.Series(selected).groupby(groups[~seen].to_numpy()).mean()
print(labels[~seen][selected].mean(), rates.min() / rates.max(), selected.mean())
"""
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


def timed(code, folder, *arguments):
    start, cpu = time.perf_counter(), cpu_of_children()
    printed = python(code, folder, *arguments)
    return {"seconds": time.perf_counter() - start, "cpu_seconds": cpu_of_children() - cpu}, printed


def command(job, code, seed):
    with tempfile.TemporaryDirectory() as folder:
        if job == "adjust":
            python(HERE, folder, "-c", ADULT + SCORED)
        times, _ = timed(code, folder, *f"-m tf_fair {COMMANDS[job]} --seed {seed} --out run".split())
        report = json.loads(Path(folder, "run/report.json").read_text())
    if "--top-share" in COMMANDS[job]:
        selected = {"selected_label": report["selected_label"]["scores"]["value"]}
        figures = selected | {"impact_ratio": report["metrics"]["impact_ratio"]}
    else:
        figures = {name: report["metrics"][name] for name in ("ndcg@500", "rnd", "gpa")}
    return times | figures | ({"met": report["budget"]["met"]} if report["budget"] else {})


def fairlearn(seed):
    with tempfile.TemporaryDirectory() as folder:
        times, printed = timed(HERE, folder, "-c", ADULT + FAIRLEARN, str(seed))
    figures = map(float, printed.split()[-3:])
    return times | dict(zip(("selected_label", "impact_ratio", "selected"), figures, strict=True))


def export(code, seed):
    with tempfile.TemporaryDirectory() as folder:
        times = map(float, python(code, folder, "-c", EXPORT).split()[-2:])
    return dict(zip(("seconds", "cpu_seconds"), times, strict=True))


def ratios(release, jobs=JOBS, seeds=(0,)):
    """Each job's time over the release's. The two take turns, and figures are means over the seeds."""
    codes = {"release": Path(release).resolve(), "ours": HERE}
    if not (codes["release"] / "tf_fair").is_dir():
        sys.exit(f"{release} is no checkout of tf-fair.")
    for code in codes.values():
        compileall.compile_dir(code / "tf_fair", quiet=1)  # As an installation would.
    results = {}
    for job in jobs:
        run = export if job == "export" else partial(command, job)
        sides = {side: partial(run, code) for side, code in codes.items()}
        sides |= {"fairlearn": fairlearn} if job == "selection" else {}
        turns = [{side: one(seed) for side, one in sides.items()} for seed in seeds]
        means = {
            side: {name: sum(turn[side][name] for turn in turns) / len(turns) for name in turns[0][side]}
            for side in sides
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
