"""What `train`, `tune` and `adjust` share: divide the rows, fit, prove, audit and write."""

import dataclasses
import functools
import os
import pathlib
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import pandas as pd

from tf_fair._checks import check_count
from tf_fair._files import RUN_MARKER, check_new_folder
from tf_fair.audit import Report
from tf_fair.data._messages import notify
from tf_fair.data.schema._proxies import find_proxies
from tf_fair.models import FairModel
from tf_fair.models._budgeted import BudgetedModel
from tf_fair.models._building import (
    Method,
    build_baseline,
    build_model,
    default_method,
    default_settings,
    fit_options,
)
from tf_fair.models._probing import probe_model
from tf_fair.models._storage import assign_weights, copy_of, weight_arrays
from tf_fair.models.frozen._model import StoredModel
from tf_fair.report._alternatives import Alternatives
from tf_fair.runs._card import describe_origin, describe_selection, model_card
from tf_fair.runs._evidence import Baseline, audit_run
from tf_fair.runs._input_cautions import input_cautions
from tf_fair.runs._parts import MOST_SOLVED_ROWS, Parts, Splits, divide
from tf_fair.runs._plan import Plan
from tf_fair.runs._proving import held_out_share, settle_on
from tf_fair.runs._reference import describe_rows
from tf_fair.runs._retries import Looks
from tf_fair.runs._rival import rival_with_group
from tf_fair.runs._run import Run, load_run, write_run
from tf_fair.runs._tables import Table
from tf_fair.runs.remedies._choice import check_methods, remedy_of, remedy_of_methods
from tf_fair.runs.remedies._remedy import Aim, Path, Remedy
from tf_fair.tuning import SearchResult
from tf_fair.tuning._search import Progress

_SUSPECT_AUC, _LEAST_ROWS_TO_SUSPECT = 0.995, 200
_ALL_ROWS = (
    "No rows were held out. The correction only cuts each of two groups at a place in its own order, and "
    "such cuts can be proven on the rows that placed them."
)


@dataclasses.dataclass(frozen=True)
class Job:
    """One run in the making. `facts` open its model card."""

    plan: Plan
    parts: Parts
    folder: pathlib.Path
    overwrite: bool
    progress: Progress
    facts: Mapping[str, Any]

    @classmethod
    def start(
        cls,
        data: Table,
        plan: Plan,
        splits: Splits,
        *,
        out: str | os.PathLike[str],
        overwrite: bool,
        progress: Progress | None,
        facts: Mapping[str, Any],
    ) -> "Job":
        """Finds what is wrong with the path or the table before anything is trained."""
        check_new_folder(pathlib.Path(out), marker=RUN_MARKER, overwrite=overwrite)

        # A streamed file's sample, or rows that the user set apart, are not all the rows.
        may_use_all = isinstance(data, pd.DataFrame) and splits.is_ours and len(data) <= MOST_SOLVED_ROWS

        def share_for(rows: pd.DataFrame) -> float:
            for_remedy = plan.remedy.least_held_out if plan.remedy and plan.needs_proof else 0.0
            return max(held_out_share(rows, plan, may_use_all=may_use_all), plan.least_held_out, for_remedy)

        parts = divide(
            data,
            plan.task,
            splits,
            plan.seed,
            inputs=plan.inputs,
            score=plan.settings.get("score"),
            keep_unlabelled=plan.needs_proof or plan.selection is not None,
            separately=plan.budget is not None and plan.budget.separately,
            carried=plan.carried,
            share_for=share_for,
        )
        plan.notify_other_share(parts.table_rows)
        facts = describe_origin(data, splits, parts) | describe_selection(plan.selection) | dict(facts)
        return cls(
            plan, parts, pathlib.Path(out).expanduser().resolve(), overwrite, progress or _ignore, facts
        )

    def train(
        self,
        method: Method,
        *,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        doing: str = "Training",
    ) -> tuple[FairModel, dict[str, Any]]:
        """The trained model, and all of its settings."""
        settings = self.settings(method)
        model = build_model(self.parts.schema, method, settings, **self.aims)
        self.fit(model, settings, doing, callbacks)
        return model, settings

    def settings(self, method: Method, found: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The method's defaults, over them what a search found, and over that what the user fixed."""
        rows, fixed = self.parts.training_rows, self._fixed_settings([method])
        settings = default_settings(method, self.parts.schema, rows) | dict(found or {}) | dict(fixed)
        if self.parts.streamed_file is not None and "steps" not in fixed:
            check_count("batch_size", settings["batch_size"], least=2)
            settings["steps"] = max(settings["steps"], rows // settings["batch_size"])  # Reads it once.
        return settings

    def _fixed_settings(self, methods: Sequence[Method]) -> dict[str, Any]:
        """The user's, over those that the remedy asks of these methods."""
        plan, settings = self.plan, dict[str, Any]()
        if remedy := plan.remedy or remedy_of_methods(methods, plan.budget):
            for method in methods:
                settings |= remedy.settings(method, plan.settings)
        return settings | dict(plan.settings)

    def search_aims(self, methods: Sequence[Method], weights: Mapping[str, float] | None) -> dict[str, Any]:
        """The keywords of a search. Trials that cannot aim at the budget would keep it by ranking badly."""
        plan, aims = self.plan, self.aims | {"settings": self._fixed_settings(methods), "weights": weights}
        remedy = plan.remedy or remedy_of_methods(methods, plan.budget)
        if remedy is None or remedy.solves_in_fit:
            return aims
        whole = "ndcg" if plan.task.query is not None else "auc"
        relevance = {whole: 1} | ({} if plan.selection is None else {"selected_label": 2})
        return aims | {
            "budget": plan.budget and plan.budget.on_representation,
            "weights": weights or relevance,
        }

    @property
    def aims(self) -> dict[str, Any]:
        """The keywords that every model of this job gets."""
        plan, selection = self.plan, self.plan.selection
        if selection is not None and plan.task.query is None:
            selection = selection.among(self.parts.table_rows)
        return {"budget": plan.budget, "k": plan.k, "seed": plan.seed, "selection": selection}

    @property
    def workplace(self) -> pathlib.Path:
        """Where a search lives until the run is written."""
        return self.folder.with_name(f"{self.folder.name}.search")

    def methods(self, named: Sequence[Method]) -> list[Method]:
        """The named methods, if the remedy allows them, or else the one for this job."""
        plan, schema = self.plan, self.parts.schema
        if plan.remedy is None or plan.budget is None:
            return list(named) or [default_method(schema, plan.budget, plan.selection)]
        methods = list(named) or [plan.remedy.default_method(schema, plan.budget, plan.selection)]
        check_methods(plan.remedy, methods)
        return methods

    def finish(
        self,
        model: FairModel,
        settings: Mapping[str, Any],
        *,
        baseline: Baseline | None = None,
        search: SearchResult | None = None,
        folds: pd.DataFrame | None = None,
    ) -> Run:
        """Holds the model to the budget, audits it beside its baseline, and writes the run."""
        return self.write(
            model, self.judge(model, settings, baseline=baseline, search=search, folds=folds), search
        )

    def judge(
        self,
        model: FairModel,
        settings: Mapping[str, Any],
        *,
        baseline: Baseline | None = None,
        search: SearchResult | None = None,
        folds: pd.DataFrame | None = None,
        cautions: Sequence[str] = (),
        card: Mapping[str, Any] | None = None,
    ) -> Report:
        """Leaves the model as it is shipped. The entries of `card` replace those that the model gives."""
        baseline, parts = baseline or self.baseline(model, settings), self.parts
        budget = self.plan.budget and self.plan.budget.on_scores
        remedy, proof = self.plan.remedy or remedy_of(model, budget), dict[str, Any]()
        if budget:
            aim = Aim(budget, parts, settings, baseline.model, self.progress, self.plan.remedy is not None)
            path = Path(model, [_no_remedy(model)]) if remedy is None else remedy.path(model, aim)
            self.progress("Testing the budget", 0, 1)
            proof = {"unproven": settle_on(path, parts, budget), "advice": path.advice}
            proof |= rival_with_group(model, baseline.model or model, parts, budget)
        elif len(model.thresholds) and len(parts.unlabelled):
            model.set_thresholds(parts.seen)
        proof["cautions"] = [*cautions, *proof.get("cautions", ())]
        return self.audit(model, settings, baseline, remedy, proof, card=card, search=search, folds=folds)

    def audit(
        self,
        model: StoredModel,
        settings: Mapping[str, Any],
        baseline: Baseline,
        remedy: Remedy | None,
        proof: Mapping[str, Any],
        *,
        card: Mapping[str, Any] | None = None,
        search: SearchResult | None = None,
        folds: pd.DataFrame | None = None,
    ) -> Report:
        """The report on the model as it is. `proof` holds further fields of `ModelEvidence`."""
        self.progress("Auditing the held-out rows", 0, 1)
        budget, parts = self.plan.budget, self.parts
        left_out = remedy.left_out(model) if remedy else ()
        features = tuple(column for column in model.schema.features if column.name not in left_out)
        used = dataclasses.replace(model.schema, features=features)
        proxies = find_proxies(used, parts.training if len(parts.training) else parts.test)
        card = {**self.facts, **model_card(model, budget, settings, remedy, proxies), **(card or {})}
        cautions = [*proof.get("cautions", ()), *([_ALL_ROWS] if parts.is_all_held_out else [])]
        if budget is not None and (budget.needs_proof or budget.confidence):
            cautions += self.looks.caution(budget.proof_confidence)
        proof = {**proof, "cautions": [*cautions, *input_cautions(used, proxies)]}
        if remedy is not None and "remedy" not in proof:
            proof["remedy"] = baseline.change_to(model, parts.test)
        if budget is not None and budget.max_leakage is not None and isinstance(model, FairModel):
            self.progress("Probing the representation", 0, 1)
            proof["leakage"] = probe_model(model, parts.seen_sample(), parts.test, budget)
        report = audit_run(
            model, baseline, parts.test, budget=budget, card=card, search=search, folds=folds, proof=proof
        )
        if (report.metrics["auc"] or 0) >= _SUSPECT_AUC and len(parts.test) >= _LEAST_ROWS_TO_SUSPECT:
            notify("The held-out AUC is nearly 1. If an input is known only after the outcome, `--drop` it.")
        return report

    @functools.cached_property
    def looks(self) -> Looks:
        return Looks.after(self.folder, self.parts.test, self.parts.fingerprint)

    def write(
        self,
        model: StoredModel,
        report: Report,
        search: SearchResult | None = None,
        alternatives: Alternatives | None = None,
    ) -> Run:
        self.progress("Exporting and checking", 0, 1)
        reference = functools.partial(describe_rows, self.parts, self.plan.budget, model.predict)
        write_run(
            self.folder,
            model,
            report,
            search,
            reference,
            alternatives,
            looks=self.looks,
            overwrite=self.overwrite,
        )
        return load_run(self.folder)

    def baseline(self, model: FairModel, settings: Mapping[str, Any]) -> Baseline:
        if (twin := build_baseline(model, settings)) is not None:
            if isinstance(model, BudgetedModel) and model.only_shifts_its_baseline:
                assign_weights(twin, weight_arrays(model))
                twin.position_bias = model.position_bias
                if len(twin.thresholds):
                    twin.set_thresholds(self.parts.training)
            else:
                self.fit(twin, settings, "Training the unconstrained model")
        elif self.plan.remedy is not None:
            twin = copy_of(model)  # It is plain until the remedy moves it.
        else:
            return Baseline()
        if len(twin.thresholds) and len(self.parts.unlabelled):
            twin.set_thresholds(self.parts.seen)
        return Baseline.of(twin, self.parts.test)

    def fit(
        self,
        model: FairModel,
        settings: Mapping[str, Any],
        doing: str,
        callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> None:
        options = fit_options(model, settings, callbacks)
        options["callbacks"].append(
            keras.callbacks.LambdaCallback(
                on_epoch_begin=lambda epoch, _: self.progress(doing, epoch, options["epochs"])
            )
        )
        validation = self.parts.validation if callbacks else None
        model.fit(self.parts.training_data(model.seed), validation_data=validation, **options)


def _no_remedy(model: FairModel) -> str:
    return f"`{model.method}` is judged by the budget but does not solve for it. Choose a --remedy that does."


def _ignore(doing: str, done: int, total: int) -> None:
    pass
