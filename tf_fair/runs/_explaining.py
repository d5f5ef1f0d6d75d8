"""`Run.explain`: what made each score, what a correction added, and why a decision was adverse."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from tf_fair.audit import explain_scores
from tf_fair.audit.reasons._adverse import adverse_reasons, shortfalls
from tf_fair.audit.reasons._peers import Inputs, peers_at_cut, peers_in_lists
from tf_fair.data._frames import Frame
from tf_fair.data._names import get_column
from tf_fair.data.cells._missing import blank
from tf_fair.data.cells._values import to_scores
from tf_fair.errors import InputError
from tf_fair.models._storage import copy_of
from tf_fair.models.frozen._model import FrozenModel, StoredModel
from tf_fair.runs._scoring import Scoring

# Only some runs have these.
OPTIONAL_COLUMNS = (
    "adverse_decision",
    "adverse_reasons",
    "original_score",
    "uncorrected_score",
    "correction",
)


def explain(
    model: StoredModel,
    frame: pd.DataFrame,
    reference: Frame | Mapping[str, object] | None,
    peers: pd.DataFrame | None,
) -> pd.DataFrame:
    if peers is not None and not (_decides(model) and _has_one_cut(model)):
        raise InputError("Only a run with a threshold or with two classes takes --peers. Leave it out.")
    scoring = Scoring(model, None)
    scored = scoring.placed(scoring.add(frame), 0)
    explained = explain_scores(model.predict, frame, model.schema, reference=reference)
    uncorrected, scores = _without_correction(model), scored["score"].to_numpy(np.float64)
    before = scores if uncorrected is model else uncorrected.predict(frame).astype(np.float64)
    added: dict[str, np.ndarray] = {}
    if _decides(model):
        is_adverse, reasons = _is_adverse(model, scored), np.full(len(frame), "", object)
        if is_adverse.any():
            reasons[is_adverse] = _reasons(
                uncorrected, frame, is_adverse, scores, before, scoring.lists, peers
            )
        added |= {"adverse_decision": is_adverse, "adverse_reasons": reasons}
    if (original := _original_scores(model, frame)) is not None:
        added["original_score"] = original
    if uncorrected is not model:
        added |= {"uncorrected_score": before, "correction": scores - before}
    corrections = []
    if not isinstance(model, FrozenModel) and model.correction_names:
        corrections.append(model.corrections(frame).add_prefix("correction_"))
    return pd.concat([explained, *corrections], axis=1).assign(**added)


def describe_columns(model: StoredModel) -> Iterator[str]:
    """What a reader of the output must know."""
    if not _decides(model):
        yield "The run makes no yes-or-no decision, so there are no reasons for an adverse one."
    elif model.schema.task.high_is_bad:
        yield "A high score harms the person here, so `adverse_reasons` says what raised it past the cut."
    else:
        yield "`adverse_reasons` says what most kept each person who is passed over under the cut."
    if _has_correction(model):
        yield f"`correction` is how far {_basis(model)} moved the score. A reason names it where it did harm."


def _basis(model: StoredModel) -> str:
    return "the person's group" if model.settings.get("use_group") else "an estimate of the person's group"


def _decides(model: StoredModel) -> bool:
    return len(model.schema.label.classes) == 2 if model.is_classifier else model.selection is not None


def _has_one_cut(model: StoredModel) -> bool:
    return model.is_classifier or len(model.thresholds) > 0


def _is_adverse(model: StoredModel, scored: pd.DataFrame) -> np.ndarray:
    is_high = (
        scored["prediction"] == model.schema.label.classes[1] if model.is_classifier else scored["selected"]
    )
    return is_high.to_numpy(bool) == model.schema.task.high_is_bad


def _has_correction(model: StoredModel) -> bool:
    return (
        getattr(model.adjusted if isinstance(model, FrozenModel) else model, "adjustment", None) is not None
    )


def _reasons(
    uncorrected: StoredModel,
    frame: pd.DataFrame,
    is_adverse: np.ndarray,
    scores: np.ndarray,
    before: np.ndarray,
    lists: np.ndarray,
    peer_table: pd.DataFrame | None,
) -> list[str]:
    """The inputs answer for the score `before` its correction, lest they stand in for the group unseen."""
    schema, sign = uncorrected.schema, -1 if uncorrected.schema.task.high_is_bad else 1

    def merit(inputs: Inputs) -> np.ndarray:
        return sign * uncorrected.predict(inputs).astype(np.float64)

    everyone = schema.inputs(frame)
    if _has_one_cut(uncorrected):
        cut = 0.5 if uncorrected.is_classifier else float(uncorrected.thresholds[0])
        peers = peers_at_cut(schema, merit, sign * cut, int(is_adverse.sum()), peer_table)
    else:
        peers = peers_in_lists(everyone, sign * scores, is_adverse, lists)
    by_input = shortfalls(merit, {name: values[is_adverse] for name, values in everyone.items()}, peers)
    by_correction = sign * (before - scores)[is_adverse]
    correction = f"the correction of the score by {_basis(uncorrected)}"
    return adverse_reasons(frame[is_adverse], schema, by_input, by_correction, correction)


def _without_correction(model: StoredModel) -> StoredModel:
    """The model, or a copy that shifts everyone as it would a person of unknown group.

    Shifts of zero would not do: raising all groups but one is the same as lowering that one.
    """
    if not _has_correction(model):
        return model
    if isinstance(model, FrozenModel):
        return replace(model, adjusted=model.adjusted and _without_correction(model.adjusted))
    copy = copy_of(model)
    shifts = copy.adjustment.shifts
    mean = np.average(shifts.numpy(), axis=0, weights=model.schema.group_sizes)
    shifts.assign(np.broadcast_to(mean, shifts.shape).astype(np.float32))
    return copy


def _original_scores(model: StoredModel, frame: pd.DataFrame) -> np.ndarray | None:
    """What `adjust` was given, on its own scale."""
    if isinstance(model, FrozenModel) and model.adjusted is not None:
        return model.original_scores(frame)
    if (name := model.settings.get("score")) is None:
        return None
    return to_scores(blank(get_column(frame, str(name)), model.schema.task.missing))
