"""Remakes the tables of docs/results.md.

    python benchmarks/yardstick_folds.py    # every table
    python benchmarks/yardstick_folds.py selection --tasks adult --folds 0    # one cell

Every search is `tune` with its defaults on a fold's training rows, and is measured on its test rows.
Finished cells are kept in --out, so the same command resumes, and a table shows all the cells found there.
For the table of clicks, a fold is a seed of the simulator.
"""

import argparse
import dataclasses
import json
import shutil
import time
from functools import partial
from pathlib import Path

import click_log
import numpy as np
import pandas as pd
import tasks
from matplotlib.figure import Figure
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from tasks import TASK, TITLES, measure

import tf_fair
from tf_fair.data import Schema, split
from tf_fair.metrics import certified_parity_gap

TOP_SHARES = {"adult": 0.1, "law-race": 0.3, "bank": 0.2, "compas": 0.3}
LIMITS = {
    "max_rnd": {"adult": 0.05, "bank": 0.05, "law-race": 0.05, "compas": 0.12},
    "max_gpa": {"adult": 0.02, "bank": 0.04, "law-race": 0.04, "compas": 0.06},
}
CURVES = {
    "constrained": ("max_rnd", [0.03, 0.05, 0.08, 0.12, 0.18, 0.26]),
    "adversarial": ("fairness_weight", [0.0, 0.3, 1.0, 2.0, 4.0, 8.0]),
}


def search(training, task, folder, **options):
    shutil.rmtree(folder, ignore_errors=True)
    return tf_fair.tune(training, task, out=folder, **options)


def tuned(training, test, folder, **options):
    run = search(training, TASK, folder, **options)
    found = measure(test, run.model.predict(test))
    if "budget" in options:
        found["own_held_out_met"] = run.report.budget_met
        limits = options["budget"].limits.items()
        found["within_limit"] = all(1 - found[f"1-{metric}"] <= limit for metric, limit in limits)
    if "methods" in options:
        codes = run.transform(test)
        found |= {
            f"{name}_auc": probe_auc(codes, test[name] == test[name].max()) for name in ("group", "label")
        }
    if run.model.method == "fairnf":
        found["forgets"] = bool(run.model.settings.get("forget"))
    if run.model.method == "quantized":
        found["certified_gap"] = certified_parity_gap(
            codes["z0"], test["group"], code_count=run.model.settings["code_count"]
        )
        found["run_certified_gap"] = run.report.metrics["certified_parity_gap"]
    return found


def trained(training, test, folder, **options):
    run = tf_fair.train(training, TASK, out=folder, overwrite=True, **options)
    return measure(test, run.model.predict(test))


def selection(training, test, folder, top_share):
    run = search(training, TASK, folder, budget=tf_fair.Budget(min_impact_ratio=0.8), top_share=top_share)
    found = tasks.measure_selection(test, run.score(test)["selected"])
    return {"top_share": top_share, **found, "proven": run.report.to_dict()["budget"]["proven"]}


def probe_auc(inputs, targets):
    trees = HistGradientBoostingClassifier(random_state=0)
    return roc_auc_score(targets, cross_val_predict(trees, inputs, targets, method="predict_proba")[:, 1])


def curve(training, test, folder, method):
    from tf_fair.tuning import FairHyperModel, sweep

    shutil.rmtree(folder, ignore_errors=True)
    setting, values = CURVES[method]
    fitted, validation = split(training, TASK, fractions=(0.8, 0.2))
    budget = tf_fair.Budget(max_rnd=values[0]) if method == "constrained" else None
    hypermodel = FairHyperModel(Schema.infer(fitted, TASK), method, budget=budget)
    result = sweep(hypermodel, fitted, validation, setting, values, directory=folder)
    return [measure(test, result.model(trial).predict(test)) for trial in result.trials.index]


def boosted_trees(training, test, _folder, decorrelate=False):
    from fairlearn.preprocessing import CorrelationRemover
    from lightgbm import LGBMRegressor

    both = pd.concat([training, test], ignore_index=True).drop(columns="label")
    both["group"] = both["group"] == "protected"
    table = pd.get_dummies(both, dtype=float).astype(float)
    seen = np.arange(len(table)) < len(training)
    if decorrelate:
        rows = CorrelationRemover(sensitive_feature_ids=["group"]).fit(table[seen]).transform(table)
    else:
        rows = table.drop(columns="group").to_numpy()
    return measure(test, LGBMRegressor(verbose=-1).fit(rows[seen], training["label"]).predict(rows[~seen]))


def from_clicks(log, judged, folder, task=click_log.TASK, budget=None):
    run = search(log, task, folder, budget=budget, k=10)
    found = click_log.measure(judged, run.model.predict(judged))
    return found | ({"proven": run.report.to_dict()["budget"]["proven"]} if budget else {})


def lambdarank(log, judged, _folder, uses_positions):
    import lightgbm

    def features(table):
        return table[click_log.FEATURES].astype({"category": "category"})

    rows = lightgbm.Dataset(
        features(log),
        log["click"],
        group=log.groupby("query").size(),
        position=log["position"].to_numpy() - 1 if uses_positions else None,
    )
    trees = lightgbm.train({"objective": "lambdarank", "verbose": -1}, rows)
    return click_log.measure(judged, trees.predict(features(judged)))


def cells():
    """Each (table, task, row), with what to run on a fold's training rows, test rows and folder."""
    for task, share in TOP_SHARES.items():
        yield "selection", task, "four-fifths", partial(selection, top_share=share)
    for task in LIMITS["max_rnd"]:
        for field, limits in LIMITS.items():
            yield "budgets", task, field, partial(tuned, budget=tf_fair.Budget(**{field: limits[task]}))
        yield "rivals", task, "fairlearn", partial(boosted_trees, decorrelate=True)
        for method in CURVES:
            yield "curves", task, method, partial(curve, method=method)
    for task in TITLES:
        yield "rivals", task, "LightGBM", boosted_trees
        yield "accuracy", task, "direct-ranker", partial(trained, method="direct-ranker")
    for method in ("adversarial", "quantized", "corrections", "fairnf"):
        for task in ("adult", "bank", "compas") if method == "fairnf" else ("adult",):
            yield "methods", task, method, partial(tuned, methods=method)
    as_they_are = dataclasses.replace(click_log.TASK, position=None, drop="position")
    for row, run in {
        "LightGBM": partial(lambdarank, uses_positions=False),
        "LightGBM-positions": partial(lambdarank, uses_positions=True),
        "as-they-are": partial(from_clicks, task=as_they_are),
        "positions": from_clicks,
        "positions-limit": partial(from_clicks, budget=tf_fair.Budget(min_exposure_ratio=0.9)),
    }.items():
        yield "clicks", "marketplace", row, run


def fill(path, run, task, fold):
    training, test = click_log.load(fold) if task == "marketplace" else tasks.folds(tasks.load(task))[fold]
    start = time.perf_counter()
    found = run(training, test, path.with_suffix(""))
    if isinstance(found, dict):
        found["seconds"] = time.perf_counter() - start
    draft = path.with_suffix(".partial")
    draft.write_text(json.dumps(found))
    draft.replace(path)


def summary(values):
    if values.map(lambda value: isinstance(value, bool | np.bool_)).all():
        return f"{values.sum()} of {len(values)}"
    return f"{values.mean():.3f}" + (f" ± {values.std():.3f}" if len(values) > 1 else "")


def as_markdown(table, results):
    """The mean ± standard deviation over the folds, or a count of them."""
    rows = [
        {"task": TITLES.get(task, task), "row": row, "folds": str(len(folds))}
        | {name: summary(values) for name, values in pd.DataFrame(folds).dropna(axis=1).items()}
        for (owner, task, row), folds in results.items()
        if owner == table and folds
    ]
    frame = pd.DataFrame(rows).fillna("")
    lines = [frame.columns, ["---"] * frame.shape[1], *frame.to_numpy()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def draw(results, path):
    def point(folds):
        mean = pd.DataFrame(folds).mean()
        return 1 - mean["1-rnd"], mean["ndcg@500"]

    figure = Figure(figsize=(9, 6.5), layout="constrained")
    for ax, task in zip(figure.subplots(2, 2).flat, LIMITS["max_rnd"], strict=True):
        for method in CURVES:
            points = [point(folds) for folds in zip(*results["curves", task, method], strict=True)]
            ax.plot(*zip(*points, strict=True), marker=".", label=f"{method}, swept with default settings")
        for table, row, label, style, size in (
            ("budgets", "max_rnd", "tune --max-rnd", "C0*", 14),
            ("rivals", "LightGBM", "LightGBM", "ks", 6),
            ("rivals", "fairlearn", "fairlearn CorrelationRemover + LightGBM", "C3D", 6),
        ):
            if folds := results[table, task, row]:
                ax.plot(*point(folds), style, markersize=size, label=label)
        ax.set(title=TITLES[task], xlabel="rND (lower is fairer)", ylabel="nDCG@500", xlim=(0, None))
        ax.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    figure.savefig(path, dpi=100)


def main(argv=None):
    tables = list(dict.fromkeys(table for table, *_ in cells()))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; by default all")
    parser.add_argument("--tasks", nargs="+", choices=[*TITLES, "marketplace"])
    parser.add_argument("--rows", nargs="+", choices=sorted({row for _, _, row, _ in cells()}))
    parser.add_argument(
        "--folds", nargs="*", type=int, choices=range(tasks.FOLDS), default=range(tasks.FOLDS)
    )
    parser.add_argument("--out", type=Path, default=Path("build/results"))
    arguments = parser.parse_args(argv)
    if unknown := set(arguments.tables) - set(tables):
        parser.error(f"there is no table {unknown.pop()}; choose from {', '.join(tables)}")
    chosen, results = arguments.tables or tables, {}
    arguments.out.mkdir(parents=True, exist_ok=True)
    for table, task, row, run in cells():
        paths = [arguments.out / f"{table}-{task}-{row}-{fold}.json" for fold in range(tasks.FOLDS)]
        if table in chosen and task in (arguments.tasks or [task]) and row in (arguments.rows or [row]):
            for fold in arguments.folds:
                if not paths[fold].exists():
                    fill(paths[fold], run, task, fold)
                    print(paths[fold].stem, paths[fold].read_text(), flush=True)
        results[table, task, row] = [json.loads(path.read_text()) for path in paths if path.exists()]
    for table in chosen:
        if table == "curves":
            draw(results, arguments.out / "trade-offs.png")
        else:
            (arguments.out / f"{table}.md").write_text(text := as_markdown(table, results), encoding="utf-8")
            print(f"\n{table}\n\n{text}")


if __name__ == "__main__":
    main()
