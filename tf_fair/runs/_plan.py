"""What a job aims at, from the user's arguments and from any run that it is to be like."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

from tf_fair import _compat
from tf_fair._checks import check_count
from tf_fair._files import reading
from tf_fair.budgets import Budget
from tf_fair.budgets._people import People, with_people
from tf_fair.budgets._selection import Selection, is_far_from
from tf_fair.data import Task
from tf_fair.data._messages import notify, spell_number
from tf_fair.errors import InputError
from tf_fair.models._adjusted import AdjustedScores
from tf_fair.models._building import Method, check_budget_type, method_class, settings_of
from tf_fair.models.frozen._model import FrozenModel
from tf_fair.runs._card import FIT_SETTINGS
from tf_fair.runs._run import Run
from tf_fair.runs.remedies._choice import REMEDIES, remedy_named
from tf_fair.runs.remedies._remedy import Remedy

_USUAL_K = 500


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plan:
    """`train` documents most fields.

    Attributes:
        inputs: If given, the only columns that may be features.
        carried: Columns that are no features, and that every part of the rows must have.
        least_held_out: The least share that is held out, unless the user has chosen one.
        earlier_share: The share that the top k was of the table of the run that this one is like.
    """

    task: Task
    method: Method | None
    budget: Budget | None
    selection: Selection | None
    settings: Mapping[str, Any]
    k: int
    seed: int
    inputs: Sequence[str] | None = None
    remedy: Remedy | None = None
    carried: Sequence[str] = ()
    least_held_out: float = 0.0
    earlier_share: float | None = None

    @classmethod
    def of(
        cls,
        task: Task | None,
        *,
        method: Method | None = None,
        budget: Budget | None,
        top_share: float | Sequence[float] | None,
        top_k: int | None,
        settings: Mapping[str, Any] | None,
        k: int | None,
        seed: int,
        like: Run | None = None,
        remedy: str | None = None,
        people: People | None = None,
    ) -> "Plan":
        """Takes a model card's `settings` as they are: with `k`, and with a layer or loss as plain data."""
        check_budget_type(budget)
        check_count("seed", seed, least=0)
        selection, settings, inputs = Selection.of(top_share, top_k), dict(settings or {}), None
        if k is not None and settings.get("k", k) != k:
            raise InputError(f"`k` is {k}, but {settings['k']!r} in the settings. Leave one of the two out.")
        k = settings.pop("k", k)
        earlier_share = None
        if like is not None:
            model = like.model
            if isinstance(model, FrozenModel):
                raise InputError(
                    f"{like.path} was made from a fitted model, which `train` cannot train again. Fit it on "
                    "the new rows, and give it to `tf_fair.prove` or `tf_fair.adjust`."
                )
            task, budget, k = task or model.schema.task, budget or like.budget, model.k if k is None else k
            inputs = [column.name for column in model.schema.features]
            with reading(like.path / "report.json"):
                card = like.report.to_dict()["model_card"]
                if method is None and remedy in (None, card.get("remedy")):
                    method, remedy = (
                        type(model),
                        card.get("remedy") if card.get("remedy") in REMEDIES else None,
                    )
                if selection is None:
                    selection, earlier_share = _selection_of_run(like, card)
                settings = _settings_of_run(like, card["settings"], method, settings) if method else settings
        if not isinstance(task, Task):
            raise InputError(f'`task` must be a Task, such as Task("hired", "sex"), not {task!r}.')
        task, budget = with_people(task, budget, **people or {})
        if budget is not None and budget.min_group_share and not budget:
            raise InputError(
                "--min-group-share says how to hold a limit. Give one, such as --min-impact-ratio."
            )
        if task.label is None and method is not AdjustedScores:
            raise InputError("Name the column of outcomes with --label. Only `adjust` can do without one.")
        for name in ("encoder", "loss"):
            if isinstance(settings.get(name), Mapping):
                settings[name] = _compat.deserialized(settings[name])
        return cls(
            task=task,
            method=method,
            budget=budget or None,
            selection=selection,
            settings=settings,
            k=_USUAL_K if k is None else k,
            seed=seed,
            inputs=inputs,
            earlier_share=earlier_share,
            remedy=None if remedy is None else remedy_named(remedy, budget),
        )

    @property
    def needs_proof(self) -> bool:
        return self.budget is not None and self.budget.needs_proof

    def notify_other_share(self, rows: int) -> None:
        if self.earlier_share is None or self.selection is None or self.selection.top_k is None:
            return
        if is_far_from(self.earlier_share, share := self.selection.top_k / rows, math.inf):
            notify(
                f"The {self.selection.titles[0]} was {self.earlier_share:.1%} of the earlier run's table, "
                f"and is {share:.1%} of this one. To select that share again, give --top-share "
                f"{self.earlier_share:.4g}."
            )


def _selection_of_run(run: Run, card: Mapping[str, Any]) -> tuple[Selection | None, float | None]:
    """Who it selected, and the share that the model stored for that."""
    asked, stored = Selection.of(**card.get("selected", {})), run.model.selection
    if asked is not None and card.get("threshold") is not None:
        notify(
            f"{run.path} was given --threshold {spell_number(card['threshold'])}, which was the "
            f"{asked.titles[0]} of its table. This run selects that share, whatever score it takes. To keep "
            "the threshold, use `adjust`."
        )
    return asked, stored.shares[0] if stored is not None and stored.shares else None


def _settings_of_run(
    run: Run, on_card: Mapping[str, Any], method: Method, changes: Mapping[str, Any]
) -> dict[str, Any]:
    """Those that `method` has too, under the user's `changes`."""
    settings = run.model.settings | {name: on_card[name] for name in FIT_SETTINGS if name in on_card}
    if run.search is not None and run.trial is not None:
        settings |= run.search.settings(run.trial)
    if method_class(method) is not type(run.model):
        settings.pop("learning_rate", None)  # One method diverges at another's rate.
    settings = {name: value for name, value in settings.items() if name in settings_of(method)} | dict(
        changes
    )
    if settings.get("train_words") is False and not settings.get("word_vectors"):
        notify(f"If {run.path} was trained with --word-vectors, name that file again: the run lacks it.")
    return settings
