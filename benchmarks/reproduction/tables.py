"""Each table as Markdown: our mean ± standard deviation over the folds, then the published figure."""

import dataclasses
from collections.abc import Mapping, Sequence

import pandas as pd

from reproduction import published
from reproduction.cells import UNTRAINED, Bench, Cell, priors, probes, ranking

_RANKING = ("1-rND", "1-GPA", "nDCG")
_LISTS = {"w3c": 10, "engineering-gender": 100, "engineering-highschool": 100, "letor": 10}


def markdown(rows: Sequence[Mapping[str, str]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def figure(folds: pd.Series, paper: float | published.Spread | None = None, digits: int = 3) -> str:
    if folds.isna().any():
        ours = "undefined"
    else:
        ours = f"{folds.mean():.{digits}f}" + f" ± {folds.std():.{digits}f}" * (len(folds) > 1)
    if paper is None:
        return ours
    parts = paper if isinstance(paper, tuple) else (paper,)
    return f"{ours} ({' ± '.join(f'{part:.{digits}f}' for part in parts)})"


def verdict(found: pd.DataFrame, paper: Sequence[published.Spread]) -> str:
    """The target: nDCG above the published mean, at a 1 - rND within one published deviation of it."""
    (fairness, deviation), _, (relevance, _) = paper
    met = {"nDCG": found["nDCG"].mean() > relevance, "rND": found["1-rND"].mean() >= fairness - deviation}
    missed = [name for name, is_met in met.items() if not is_met]
    return f"**miss**: {', '.join(missed)}" if missed else "hit"


def _ranking_row(
    model: str, data: str, found: pd.DataFrame, paper: Sequence[published.Spread]
) -> dict[str, str]:
    figures = {name: figure(found[name], spread) for name, spread in zip(_RANKING, paper, strict=True)}
    return {"Model": model, "Data": data, **figures}


def _target_cell(bench: Bench, model: str, data: str) -> Cell:
    # Half of the target's allowance is kept back for the step from validation rows to test rows.
    fairness, deviation = published.TABLE_5_5[model, data][0]
    return Cell(model, data, bench.target_trials, max_rnd=round(1 - fairness + deviation / 2, 4))


def table_5_5(bench: Bench) -> str:
    rows = []
    for (model, data), paper in published.TABLE_5_5.items():
        found = bench.run(_target_cell(bench, model, data), ranking)
        rows.append(_ranking_row(model, data, found, paper) | {"Target": verdict(found, paper)})
    return markdown(rows)


def classifier_with_gap(bench: Bench) -> str:
    """The one row of table 5.5 that the classifier misses, with a term on the scores."""
    paper = published.TABLE_5_5["Clas.", "compas"]
    cell = dataclasses.replace(_target_cell(bench, "Clas.", "compas"), model="Clas. gap")
    found = bench.run(cell, ranking)
    return markdown([_ranking_row(cell.model, cell.data, found, paper) | {"Target": verdict(found, paper)}])


def table_5_4(bench: Bench) -> str:
    found = bench.run(Cell("Corrections", "compas", bench.trials), priors)
    return markdown(
        [
            {
                "Mean `priors_count`": group,
                "Original": figure(found[f"original/{group}"], original, 2),
                "Corrected": figure(found[f"corrected/{group}"], corrected, 2),
                "Change": figure(
                    found[f"corrected/{group}"] - found[f"original/{group}"], corrected - original, 2
                ),
            }
            for group, (original, corrected) in published.TABLE_5_4.items()
        ]
    )


def table_5_3(bench: Bench) -> str:
    return markdown(
        [
            _ranking_row(model, data, bench.run(Cell(model, data, bench.trials), ranking), paper)
            for (model, data), paper in published.TABLE_5_3.items()
        ]
    )


def table_5_2(bench: Bench) -> str:
    """As in the thesis, the least fair and the most relevant of the outside models count."""
    rows = []
    for data in published.TABLE_5_2_DATA:
        for model, figures in published.TABLE_5_2.items():
            found = bench.run(Cell(model, data, bench.trials), probes)
            adrg, fairness, relevance = figures[data]
            thesis_probes = found[["group/logistic regression/adrg", "group/random forest/adrg"]]
            rows.append(
                {
                    "Data": f"{data} ({found['corpus'][0]})" if "corpus" in found else data,
                    "Model": model,
                    "ADRG": figure(thesis_probes.max(axis=1), adrg, 2),
                    "1-rND": figure(1 - found.filter(regex="^label/.*/rnd$").max(axis=1), fairness, 2),
                    "nDCG": figure(found.filter(regex="^label/.*/ndcg").max(axis=1), relevance, 2),
                    "Probe AUC": figure(found["strongest AUC"], digits=2),
                }
            )
    return markdown(rows)


def section_5_1(bench: Bench) -> str:
    """The thesis gives these accuracies as bar charts only."""
    columns = {
        "Label, LR": "label/logistic regression/accuracy",
        "Label, RF": "label/random forest/accuracy",
        "Group, LR": "group/logistic regression/accuracy",
        "Group, RF": "group/random forest/accuracy",
        "Probe AUC": "strongest AUC",
    }
    rows = []
    for data in ("adult", "compas-recidivism", "bank-over-40", "german"):
        for model in (UNTRAINED, "Clas.", "Clas. n."):
            found = bench.run(Cell(model, data, bench.trials, classifies=True), probes)
            rows.append(
                {
                    "Data (largest group)": f"{data} ({found['largest group'].mean():.2f})",
                    "Input": "Original" if model == UNTRAINED else model,
                    **{title: figure(found[key], digits=2) for title, key in columns.items()},
                }
            )
    return markdown(rows)


def workshop_table_2(bench: Bench) -> str:
    original = bench.run(Cell(UNTRAINED, "compas", bench.trials), probes)
    translated = bench.run(_target_cell(bench, "FairNF", "compas"), probes)
    return markdown(
        [
            {
                "Probe": probe,
                "Metric": metric.upper(),
                "Original": figure(original[f"group/{probe}/{metric}"], before),
                "Translated": figure(translated[f"group/{probe}/{metric}"], after),
            }
            for (probe, metric), (before, after) in published.WORKSHOP_TABLE_2.items()
        ]
    )


def many_queries(bench: Bench) -> str:
    rows = []
    for data, k in _LISTS.items():
        for model in (UNTRAINED, "Base.", "ADV DR", "FFDR", "DELTR"):
            found = bench.run(Cell(model, data, bench.trials, k=k), ranking)
            rows.append(
                {
                    "Data (k)": f"{data} ({k})",
                    "Model": "Random order" if model == UNTRAINED else model,
                    **{name: figure(found[name]) for name in _RANKING},
                }
            )
    return markdown(rows)
