"""Tunes on each fold of an independent yardstick, and measures the winner on that fold's test rows.

    python benchmarks/yardstick_folds.py YARDSTICK.py --out build/yardstick

The yardstick is a file with `load(task)`, `folds(table)` and `measure(test, scores)`, which shares no code
with tf_fair. Every search uses `tune`'s defaults, and only the budget changes. Finished folds are kept, so
the same command resumes.
"""

import argparse
import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

import tf_fair
from tf_fair.data import Schema, split
from tf_fair.metrics import certified_parity_gap

TASK = tf_fair.Task("label", "group", protected="protected")
TITLES = {"adult": "Adult", "bank": "Bank", "law-race": "Law, race", "compas": "COMPAS"}
LIMITS = {
    "max_rnd": {"adult": 0.05, "bank": 0.05, "law-race": 0.05, "compas": 0.12},
    "max_gpa": {"adult": 0.02, "bank": 0.04, "law-race": 0.04, "compas": 0.06},
}
CURVES = {
    "constrained": ("max_rnd", [0.03, 0.05, 0.08, 0.12, 0.18, 0.26]),
    "adversarial": ("fairness_weight", [0.0, 0.3, 1.0, 2.0, 4.0, 8.0]),
}


def tuned(training, test, folder, measure, **options):
    shutil.rmtree(folder, ignore_errors=True)
    run = tf_fair.tune(training, TASK, out=folder, **options)
    found = measure(test, run.model.predict(test)) | {"own_held_out_met": run.report.budget_met}
    if run.model.method == "quantized":
        codes = run.transform(test)
        found |= {f"{name}_auc": probe_auc(codes, test[name]) for name in ("group", "label")}
        found["certified_gap"] = certified_parity_gap(
            codes["z0"], test["group"], code_count=run.model.settings["code_count"]
        )
        found["run_certified_gap"] = run.report.metrics["certified_parity_gap"]
    return found


def probe_auc(inputs, targets):
    trees = HistGradientBoostingClassifier(random_state=0)
    return roc_auc_score(targets, cross_val_predict(trees, inputs, targets, method="predict_proba")[:, 1])


def curve(training, test, folder, measure, method):
    from tf_fair.tuning import FairHyperModel, sweep

    setting, values = CURVES[method]
    fitted, validation = split(training, TASK, fractions=(0.8, 0.2))
    budget = tf_fair.Budget(max_rnd=values[0]) if method == "constrained" else None
    hypermodel = FairHyperModel(Schema.infer(fitted, TASK), method, budget=budget)
    result = sweep(hypermodel, fitted, validation, setting, values, directory=folder)
    return [measure(test, result.model(trial).predict(test)) for trial in result.trials.index]


def rivals(training, test, measure):
    from fairlearn.preprocessing import CorrelationRemover
    from lightgbm import LGBMRegressor

    both = pd.concat([training, test], ignore_index=True).drop(columns="label")
    both["group"] = both["group"] == "protected"
    table = pd.get_dummies(both, dtype=float).astype(float)
    seen = np.arange(len(table)) < len(training)
    remover = CorrelationRemover(sensitive_feature_ids=["group"]).fit(table[seen])
    inputs = {"LightGBM": table.drop(columns="group").to_numpy(), "fairlearn": remover.transform(table)}
    return {
        name: measure(test, LGBMRegressor(verbose=-1).fit(rows[seen], training["label"]).predict(rows[~seen]))
        for name, rows in inputs.items()
    }


def experiments(task):
    """Each experiment's name, and what to run on one fold."""
    for flag, limits in LIMITS.items():
        budget = tf_fair.Budget(**{flag: limits[task]})
        yield flag, lambda *fold, budget=budget: tuned(*fold, budget=budget)
    if task == "adult":
        for method in ("adversarial", "quantized"):
            yield method, lambda *fold, method=method: tuned(*fold, methods=method)
    for method in CURVES:
        yield f"{method}_curve", lambda *fold, method=method: curve(*fold, method)
    yield "rivals", lambda training, test, _, measure: rivals(training, test, measure)


def draw(results, path):
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    for ax, task in zip(figure.subplots(2, 2).flat, results, strict=False):
        found = results[task]

        def point(folds):
            mean = pd.DataFrame(folds).mean()
            return 1 - mean["1-rnd"], mean["ndcg@500"]

        for method in CURVES:
            points = [point(folds) for folds in zip(*found[f"{method}_curve"], strict=True)]
            ax.plot(*zip(*points, strict=True), marker=".", label=f"{method}, swept with default settings")
        ax.plot(*point(found["max_rnd"]), "*", color="C0", markersize=14, label="tune --max-rnd")
        for name, label, style in (
            ("LightGBM", "LightGBM", "ks"),
            ("fairlearn", "fairlearn CorrelationRemover + LightGBM", "C3D"),
        ):
            ax.plot(*point([fold[name] for fold in found["rivals"]]), style, label=label)
        ax.set(title=TITLES[task], xlabel="rND (lower is fairer)", ylabel="nDCG@500", xlim=(0, None))
        ax.spines[["top", "right"]].set_visible(False)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("yardstick")
    parser.add_argument("--out", type=Path, default=Path("build/yardstick"))
    parser.add_argument("--tasks", nargs="+", choices=TITLES, default=list(TITLES))
    arguments = parser.parse_args()
    yardstick, results = runpy.run_path(arguments.yardstick), {}
    arguments.out.mkdir(parents=True, exist_ok=True)
    for task in arguments.tasks:
        folds = list(yardstick["folds"](yardstick["load"](task)))
        for name, run in experiments(task):
            found = results.setdefault(task, {}).setdefault(name, [])
            for index, (training, test) in enumerate(folds):
                stem = arguments.out / f"{task}-{name}-{index}"
                if not stem.with_suffix(".json").exists():
                    figures = run(training, test, stem, yardstick["measure"])
                    stem.with_suffix(".json").write_text(json.dumps(figures))
                found.append(json.loads(stem.with_suffix(".json").read_text()))
            if name in (*LIMITS, "adversarial", "quantized"):
                table = pd.DataFrame(found).dropna(axis=1).astype(float)
                cells = (f"{key} {column.mean():.3f} ± {column.std():.3f}" for key, column in table.items())
                print(f"{task} {name}:", ", ".join(cells), flush=True)
    draw(results, arguments.out / "trade-offs.png")


if __name__ == "__main__":
    main()
