"""The model card: what was trained, on what, when and how."""

import datetime
import importlib.metadata
import os
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import pandas as pd
import tensorflow as tf

from tf_fair._version import __version__
from tf_fair.budgets import Budget
from tf_fair.budgets._selection import Selection
from tf_fair.data._messages import listing
from tf_fair.data.schema._proxies import Proxy
from tf_fair.models.frozen._model import StoredModel
from tf_fair.runs._parts import Parts, Splits
from tf_fair.runs._tables import Table
from tf_fair.runs.remedies._remedy import Remedy

BUDGET_OPTIONS = ("separately", "confidence", "min_group_share")
# A model keeps neither how it was fitted nor the file that its word vectors came from.
FIT_SETTINGS = ("learning_rate", "steps", "batch_size", "loss", "word_vectors")

_SHOWN_ELSEWHERE = ("budget", "seed", "top_share", "top_k")
_LIMITS = [
    "The figures hold for people like those in the held-out rows. They cannot show that the label is fair.",
    "Groups that the table does not name were not measured.",
]


def describe_origin(data: Table, splits: Splits, parts: Parts) -> dict[str, Any]:
    """The card's first entries, which are known before training."""
    given = {"validation_data": splits.validation, "test_data": splits.test}
    return {
        "data": name_of(data),
        "date": datetime.date.today().isoformat(),
        "command": None,
        **{key: name_of(table) for key, table in given.items() if table is not None},
        "data_fingerprint": parts.fingerprint,
        "splits": {
            "training": parts.training_rows,
            "validation": len(parts.validation),
            "held_out": len(parts.test),
            **({"unlabelled": len(parts.unlabelled)} if len(parts.unlabelled) else {}),
        },
        **({} if splits.by is None else {"split_by": splits.by}),
    }


def describe_selection(selection: Selection | None) -> dict[str, Any]:
    if selection is None:
        return {}
    return {"selected": {"top_share": selection.shares} if selection.shares else {"top_k": selection.top_k}}


def name_of(table: Table) -> str:
    if isinstance(table, str | os.PathLike):
        return Path(table).name
    if not isinstance(table, pd.DataFrame):
        return "A tf.data.Dataset" if isinstance(table, tf.data.Dataset) else "A table in memory"
    return f"A DataFrame of {len(table):,} rows"


def _describe_blindness(proxies: Sequence[Proxy]) -> str:
    if not proxies:
        return "The model never reads the sensitive columns, but its inputs may stand in for them."
    names = listing(proxy.column for proxy in proxies)
    return f"The sensitive columns are no inputs, but the model can tell the group from {names}."


def model_card(
    model: StoredModel,
    budget: Budget | None,
    settings: Mapping[str, Any],
    remedy: Remedy | None = None,
    proxies: Sequence[Proxy] = (),
) -> dict[str, Any]:
    schema, budget = model.schema, Budget() if budget is None else budget
    shown = {name: value for name, value in model.settings.items() if name not in _SHOWN_ELSEWHERE}
    shown |= {name: settings[name] for name in FIT_SETTINGS if name in settings}
    if shown.get("loss") is not None:
        shown["loss"] = keras.saving.serialize_keras_object(shown["loss"])
    return {
        "method": model.method,
        "remedy": remedy and remedy.name,
        "remedy_sentence": remedy and remedy.sentence,
        "label": schema.task.label,
        "sensitive": list(schema.task.sensitive),
        **{role: name for role in ("within", "person", "count") if (name := getattr(schema.task, role))},
        **({"group_probability": dict(estimates)} if (estimates := schema.task.group_probability) else {}),
        "groups": list(schema.groups),
        "budget": budget.limits or None,
        **{name: value for name, value in budget.to_dict().items() if name in BUDGET_OPTIONS},
        **({"thresholds": model.thresholds} if len(model.thresholds) else {}),
        "inputs": schema.summary()["kind"].to_dict(),
        "seed": model.seed,
        "settings": {name: value for name, value in shown.items() if value is not None},
        "versions": {
            "tf-fair": __version__,
            "python": platform.python_version(),
            **{name: importlib.metadata.version(name) for name in ("keras", "keras-tuner", "pandas")},
            "tensorflow": tf.__version__,
        },
        "limits": [
            *([] if shown.get("use_group") else [_describe_blindness(proxies)]),
            *([] if remedy is None else [remedy.sentence]),
            *_LIMITS,
        ],
    }
