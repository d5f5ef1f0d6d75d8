"""Remakes the tables on --max-leakage in docs/methods.md, and on FairNF's --max-rnd in docs/reproduction.md.

    python benchmarks/leakage.py    # every row
    python benchmarks/leakage.py tune-fairnf --folds 0    # one cell

A run sees a fold's training rows alone. Boosted trees then learn from the representation of all of those,
and are measured on the fold's test rows. Finished cells are kept in --out, so the same command resumes.
"""

import argparse
import json
from pathlib import Path

import pandas as pd
import tasks
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import tf_fair

HIDDEN = {"budget": tf_fair.Budget(max_leakage=0.65)}
# The command, the method, the table and further options. The limits on rND are 0.02 under the published rND.
ROWS = {
    "tune-adversarial": ("tune", "adversarial", "adult", HIDDEN),
    "tune-fairnf": ("tune", "fairnf", "adult", HIDDEN),
    "train-adversarial": ("train", "adversarial", "adult", HIDDEN),
    "train-fairnf": ("train", "fairnf", "adult", HIDDEN),
    "rnd-compas": ("tune", "fairnf", "compas", {"budget": tf_fair.Budget(max_rnd=0.14)}),
    "rnd-bank": ("tune", "fairnf", "bank", {"budget": tf_fair.Budget(max_rnd=0.12), "trials": 10}),
}


def measure(row, fold, folder):
    command, method, table, options = ROWS[row]
    training, test = tasks.folds(tasks.load(table))[fold]
    options = options | {"methods" if command == "tune" else "method": method}
    run = getattr(tf_fair, command)(training, tasks.TASK, out=folder, overwrite=True, **options)
    found = tasks.measure(test, run.model.predict(test)) | {"met": float(run.report.budget_met)}
    if run.budget.max_leakage:
        found["reported"] = run.report.metrics["leakage"]
        for name in ("group", "label"):
            trees = HistGradientBoostingClassifier(random_state=0)
            chances = trees.fit(run.transform(training), training[name]).predict_proba(run.transform(test))
            found[f"{name}_auc"] = roc_auc_score(test[name], chances[:, 1])
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}")
    parser.add_argument("--folds", type=int, nargs="+", default=range(tasks.FOLDS))
    parser.add_argument("--out", type=Path, default=Path("runs/leakage"))
    options, cells = parser.parse_args(), {}
    if unknown := [row for row in options.rows if row not in ROWS]:
        parser.error(f"there is no row {unknown[0]}")
    options.out.mkdir(parents=True, exist_ok=True)
    for row in options.rows or ROWS:
        for fold in options.folds:
            file = options.out / f"{row}-{fold}.json"
            if not file.exists():
                file.write_text(json.dumps(measure(row, fold, file.with_suffix(""))))
            cells[row, fold] = json.loads(file.read_text())
    table = pd.DataFrame.from_dict(cells, "index")
    summary = table.groupby(level=0, sort=False).agg(["mean", "std"])
    print(table.round(3).to_string(), summary.round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
