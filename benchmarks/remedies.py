"""Remakes the tables of docs/remedies.md.

    python benchmarks/remedies.py    # every cell
    python benchmarks/remedies.py --tasks adult-10 --rows training --folds 0    # one

Every cell is `train` with its defaults and --min-impact-ratio 0.8 on a fold's training rows, and is measured
on its test rows. Finished cells are kept in --out, so the same command resumes.
"""

import argparse
import json
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import tasks
from yardstick_folds import as_markdown

import tf_fair

LIMIT = 0.8
CUTS = {
    "adult-10": ("adult", 0.1),
    "adult-30": ("adult", 0.3),
    "bank-20": ("bank", 0.2),
    "law-30": ("law-race", 0.3),
    "compas-30": ("compas", 0.3),
}
PAPERS_METHODS = ("adversarial", "flipped", "adversarial-flipped", "deltr", "corrections", "fairnf")
DEPTHS = (0.01, 0.02, 0.05, 0.1, 0.2)


def protected_over_other(test, selected):
    rates = pd.Series(selected, test.index).groupby(test["group"]).mean()
    return float(rates["protected"] / rates["other"])


def remedied(training, test, share, folder, **options):
    budget = tf_fair.Budget(min_impact_ratio=LIMIT)
    run = tf_fair.train(
        training, tasks.TASK, budget=budget, top_share=share, out=folder, overwrite=True, **options
    )
    scored, report = run.score(test), run.report.to_dict()
    places = scored["score"].rank(ascending=False, method="first", pct=True).to_numpy()
    return {
        **tasks.measure_selection(test, scored["selected"]),
        "proven": report["budget"]["proven"],
        "follows_group": report["remedy"]["follows_group"],
        **{f"top {depth:.0%}": protected_over_other(test, places <= depth) for depth in DEPTHS},
    }


def boosted_trees(training, test, share, _folder, reduced):
    """The reduction trains a classifier, so it is given a cost for false positives that selects `share`."""
    from fairlearn.reductions import DemographicParity, ErrorRate, ExponentiatedGradient
    from lightgbm import LGBMClassifier

    table = pd.get_dummies(
        pd.concat([training, test]).drop(columns=["label", "group"]), dtype=float
    ).to_numpy(float)
    seen, new, labels = table[: len(training)], table[len(training) :], training["label"]
    trees = LGBMClassifier(verbose=-1)
    chances = trees.fit(seen, labels).predict_proba(seen)[:, 1]
    bar = np.quantile(chances, 1 - share)
    if not reduced:
        return tasks.measure_selection(test, trees.predict_proba(new)[:, 1] >= bar)
    # Its ratio is of each group's rate to everyone's, at this bound when that between the groups is 0.85.
    behind = (training["group"] == "protected").mean()
    bound = 0.85 / (0.85 * behind + 1 - behind)
    for _ in range(3):  # The constraint changes how many are selected, so the cost is corrected for it.
        reduction = ExponentiatedGradient(
            trees,
            DemographicParity(ratio_bound=bound, ratio_bound_slack=0.0),
            objective=ErrorRate(costs={"fp": bar, "fn": 1 - bar}),
            max_iter=15,
        ).fit(seen, labels, sensitive_features=training["group"])
        selected = reduction.predict(seen, random_state=0).mean()
        bar = np.quantile(chances, 1 - np.mean(chances >= bar) * share / selected)
    return tasks.measure_selection(test, reduction.predict(new, random_state=0))


def cells():
    for cut in CUTS:
        for remedy in ("inputs", "training", "estimate"):
            yield cut, remedy, partial(remedied, remedy=remedy)
    for method in PAPERS_METHODS:
        yield "adult-10", method, partial(remedied, method=method)
    for cut in ("adult-10", "adult-30", "bank-20"):
        yield cut, "LightGBM", partial(boosted_trees, reduced=False)
        yield cut, "fairlearn", partial(boosted_trees, reduced=True)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tasks", nargs="+", choices=CUTS, default=list(CUTS))
    parser.add_argument("--rows", nargs="+", choices=sorted({row for _, row, _ in cells()}))
    parser.add_argument(
        "--folds", nargs="*", type=int, choices=range(tasks.FOLDS), default=range(tasks.FOLDS)
    )
    parser.add_argument("--out", type=Path, default=Path("build/remedies"))
    arguments, results = parser.parse_args(argv), {}
    arguments.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", tf_fair.errors.DataWarning)
    for cut, row, run in cells():
        name, share = CUTS[cut]
        paths = [arguments.out / f"{cut}-{row}-{fold}.json" for fold in range(tasks.FOLDS)]
        for fold in arguments.folds if cut in arguments.tasks and row in (arguments.rows or [row]) else ():
            if not paths[fold].exists():
                found = run(*tasks.folds(tasks.load(name))[fold], share, paths[fold].with_suffix(""))
                paths[fold].write_text(json.dumps(found))
                print(paths[fold].stem, found, flush=True)
        results["remedies", cut, row] = [json.loads(path.read_text()) for path in paths if path.exists()]
    print(as_markdown("remedies", results))


if __name__ == "__main__":
    main()
