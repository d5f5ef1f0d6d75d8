"""The thesis's two toy figures. Every model that is trained is shown, so nothing is selected."""

import functools
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from reproduction.cells import Bench, Figures
from reproduction.tables import figure, markdown
from tf_fair.audit import measure_leakage
from tf_fair.data import Schema, load_dataset, split
from tf_fair.models import FairModel
from tf_fair.tuning import FairHyperModel, sweep

_NOISE = {"none": ("#555555", "s"), "fixed": ("#d55e00", "^"), "fresh": ("#0072b2", "o")}
_WIDTHS, _ADVERSARY_WEIGHTS, _FLOW_WEIGHTS = (4, 16), (1.0, 10.0, 100.0, 1000.0), (0.01, 1.0, 100.0)


def _swept(
    bench: Bench, name: str, data: str, method: str, weights: tuple[float, ...], **settings: object
) -> tuple[list[FairModel], pd.DataFrame]:
    """One model for each fairness weight, and the test rows."""
    frame, task = load_dataset(data)
    training, validation, test = split(frame, task)
    hypermodel = FairHyperModel(Schema.infer(training, task), method, settings=settings)
    result = sweep(hypermodel, training, validation, "fairness_weight", weights, directory=bench.folder(name))
    return [result.model(trial) for trial in range(len(weights))], test


def _loans(bench: Bench, name: str, noise: str, width: int) -> list[Figures]:
    settings = {
        "noise": None if noise == "none" else noise,
        "hidden_units": [width],
        "steps": bench.most_steps,
    }
    models, test = _swept(bench, name, "toy-loans", "classifier", _ADVERSARY_WEIGHTS, **settings)
    found = []
    for model in models:
        leakage = measure_leakage(model.represent(test), test["s"])
        found.append(
            {
                "noise": noise,
                "information": leakage.mutual_information["neighbors"],
                "group": leakage.probes["accuracy"]["random forest"],
                "label": float((model.predict_labels(test).astype(int) == test["y"]).mean()),
            }
        )
    return found


def loans(bench: Bench) -> str:
    """Figure 4.3."""
    points = []
    for noise in _NOISE:
        for width in _WIDTHS:
            name = f"toy-loans/{noise}-{width}"
            points += bench.remember(name, functools.partial(_loans, bench, name, noise, width))
    picture, rows = Figure((6, 3.6), layout="constrained"), []
    axes = picture.subplots()
    for noise, found in pd.DataFrame(points).groupby("noise", sort=False):
        colour, marker = _NOISE[noise]
        axes.scatter(found["information"], found["group"], 50, colour, marker=marker, alpha=0.6, label=noise)
        rows.append(
            {
                "Noise": noise,
                "Information (nats)": figure(found["information"], digits=2),
                "Forest's accuracy on the group": figure(found["group"], digits=2),
                "Accuracy on the label": figure(found["label"], digits=2),
            }
        )
    axes.axhline(0.5, color="grey", linestyle=":", label="a guess")
    axes.set(xlabel="Mutual information with the group (nats)", ylabel="Forest's accuracy on the group")
    axes.legend(title="Noise")
    return f"{markdown(rows)}\n\n{_save(picture, bench.out / 'toy-loans.png')}"


def _gaussians(bench: Bench, name: str) -> list[Figures]:
    steps = bench.most_steps // 2
    models, test = _swept(bench, name, "toy-gaussians", "fairnf", _FLOW_WEIGHTS, steps=steps)
    panels = {"Original": test} | {
        f"Translated, weight {weight:g}": model.translate(test)
        for weight, model in zip(_FLOW_WEIGHTS, models, strict=True)
    }
    return [
        {"title": title, "auc": measure_leakage(points[["x1", "x2"]], test["s"]).auc, "s": test["s"].tolist()}
        | points[["x1", "x2"]].astype(float).round(3).to_dict("list")
        for title, points in panels.items()
    ]


def gaussians(bench: Bench) -> str:
    """Figure 5.14."""
    name = "toy-gaussians/fairnf"
    panels = bench.remember(name, functools.partial(_gaussians, bench, name))
    picture = Figure((11, 3), layout="constrained")
    for axes, panel in zip(picture.subplots(1, len(panels)), panels, strict=True):
        points = pd.DataFrame({column: panel[column] for column in ("x1", "x2", "s")})
        for (group, own), colour in zip(points.groupby("s"), ("#0072b2", "#d55e00"), strict=True):
            axes.scatter(own["x1"], own["x2"], 6, colour, alpha=0.5, linewidths=0, label=f"s = {group}")
        axes.set(title=f"{panel['title']}\nprobe AUC {panel['auc']:.3f}", xlabel="x1")
    picture.axes[0].set_ylabel("x2")
    picture.axes[0].legend(markerscale=3)
    return _save(picture, bench.out / "toy-gaussians.png")


def _save(picture: Figure, file: Path) -> str:
    picture.savefig(file, dpi=100)
    return f"![{file.stem}]({file.name})"
