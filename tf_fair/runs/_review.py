"""Tests every source's candidates against an incumbent, and chooses one."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from tf_fair.audit import Report
from tf_fair.budgets import Budget, Sample
from tf_fair.budgets._incumbent import Incumbent
from tf_fair.budgets._logs import selected_label
from tf_fair.budgets._proof import Candidates, Scored
from tf_fair.budgets._selection import is_far_from
from tf_fair.budgets.limits import ImpactRatio
from tf_fair.budgets.samples._population import Population
from tf_fair.budgets.samples._reading import read_population
from tf_fair.data._messages import listing
from tf_fair.models._storage import copy_of
from tf_fair.report._words import FOUR_FIFTHS
from tf_fair.runs._evidence import Baseline
from tf_fair.runs._job import Job
from tf_fair.runs._parts import as_far_as_in
from tf_fair.runs._proving import candidates_of, scored, ship
from tf_fair.runs._review_record import (
    NOT_VIABLE,
    OWN_COLUMN,
    Source,
    Tested,
    figures_of,
    record_of,
    selected_share,
)
from tf_fair.runs.remedies._remedy import Path

_MANY_UNLABELLED = 0.02
_UNLABELLED = (
    "This model's selected lack a label more often than the incumbent's, by {:.0%} of them. Nothing is "
    "known of "
    "those people, so the mean label of the selected may flatter it."
)
_BY_LOT = (
    "The incumbent's scores tie at the cut, so its ties were broken by lot to select as many as the others."
)


@dataclasses.dataclass(frozen=True)
class Review:
    """`job.plan.budget` may lack limits, and then still has the confidence."""

    job: Job
    budget: Budget
    seen: pd.DataFrame
    incumbent: Incumbent
    title: str
    baseline: Baseline
    cautions: Sequence[str]

    @classmethod
    def of(
        cls, job: Job, title: str, predict: Callable[[pd.DataFrame], np.ndarray], max_loss: float | None
    ) -> "Review":
        """`predict` gives the incumbent's scores."""
        budget, schema, selection = job.plan.budget, job.parts.schema, job.aims["selection"]
        assert budget is not None
        frames, cautions = (job.parts.seen_sample(), job.parts.test), []
        people = [
            read_population(one, as_far_as_in(one, schema.task), budget=budget, schema=schema)
            for one in frames
        ]

        def decide(scores: Sequence[np.ndarray]) -> tuple[Candidates, list[Sample]]:
            seen, held_out = map(_one_step, people, scores)
            fixed = Candidates(budget=budget, length=1, seen=seen, selection=selection, k=job.plan.k)
            return fixed, [fixed.sample(0, seen), fixed.sample(0, held_out)]

        scores = [predict(frame) for frame in frames]
        fixed, samples = decide(scores)
        if schema.task.query is None and is_far_from(selection.shares[0], selected_share(samples[0]), np.inf):
            # Selecting fewer or more would change the selected's mean label by itself.
            ranks = stats.rankdata(np.concatenate(scores), "dense")
            scores = np.split(
                ranks + np.random.default_rng(job.plan.seed).random(len(ranks)), [len(frames[0])]
            )
            (fixed, samples), cautions = decide(scores), [_BY_LOT]
        incumbent = Incumbent(samples[0], samples[1], budget.min_impact_ratio or FOUR_FIFTHS, max_loss)
        baseline = Baseline(scores[1], thresholds=fixed.rule(0).thresholds or None)
        return cls(job, budget, frames[0], incumbent, title, baseline, cautions)

    def decide(self, sources: Sequence[Source]) -> tuple[Source, Report, dict[str, Any]]:
        """The source that is kept, with its model moved to the chosen step; its audit; and the record."""
        self.job.progress("Testing the candidates", 0, 1)
        paths = [self._candidates(source.path) for source in sources]
        # Any source may be the one that passes by luck, so those that are tested share the risk.
        risk = (1 - self.budget.proof_confidence) / max(sum(len(one.eligible) > 0 for one in paths), 1)
        tested = [self._test(source, one, risk) for source, one in zip(sources, paths, strict=True)]
        while (
            True
        ):  # The last check is on the model as it is stored. If it fails, the next best has its turn.
            place = max(range(len(tested)), key=lambda index: self._preference(tested[index]))
            kept = tested[place]
            report = self._audit(kept)
            if not (kept.is_viable and (fault := self._audit_fault(report.to_dict()))):
                return (
                    kept.source,
                    report,
                    record_of(self.job, self.incumbent, tested, kept, report.to_dict()),
                )
            tested[place] = kept._replace(is_viable=False, faults=[fault])

    def _audit_fault(self, report: Mapping[str, Any]) -> str | None:
        if report["budget"]:
            return (
                None
                if report["budget"]["met"]
                else f"fails its audit. {report['budget']['verdict']}".rstrip(".")
            )
        people, known = self.incumbent.held_out.population, (report["estimates"] or {}).get("known")
        if people.obstacle:
            return f"cannot be proven on these rows. {people.obstacle}".rstrip(".")
        if report["repeats"] and people.query_count == 1:
            return "cannot be proven on rows that repeat"
        return "shows a wider gap among the rows of known group" if known and known["is_worse"] else None

    def _candidates(self, path: Path) -> Candidates:
        def is_barred(sample: Sample) -> bool:
            is_pushing = not self.budget.min_impact_ratio and bool(self.incumbent.pushed_under(sample))
            return is_pushing or _selects_otherwise(sample, self.incumbent.seen)

        plain = candidates_of(path, self.seen, self.budget, self.incumbent.seen.population)
        seen = plain.seen._replace(baseline=self.incumbent.seen)
        return dataclasses.replace(
            plain, seen=seen, further_claims=self.incumbent.claims, is_barred=is_barred
        )

    def _test(self, source: Source, candidates: Candidates, risk: float) -> Tested:
        held_out = scored(source.path, self.job.parts.test, self.budget, self.incumbent.held_out.population)
        held_out = held_out._replace(baseline=self.incumbent.held_out)

        def ratio(step: int) -> float:
            return _ratio(candidates.sample(step, candidates.seen))

        step, is_proven = candidates.prove(held_out, risk=risk, prefer=None if self.budget else ratio)
        # Scoring a step moves the model, so all are scored before one is shipped.
        samples = (candidates.sample(one, held_out) for one in range(candidates.length))
        steps = [{"step": one, **figures_of(sample)} for one, sample in enumerate(samples)]
        faults = self._faults(candidates.sample(step, held_out))
        is_viable = is_proven and len(candidates.eligible) > 0 and not faults
        return Tested(source, candidates, held_out, step, is_viable, faults, steps)

    def _faults(self, sample: Sample) -> list[str]:
        """The requirements that the held-out rows themselves break."""
        faults = [
            f"misses the limit on the {limit.title}"
            for limit, value in self.budget.rules.items()
            if not limit.excess(limit.measure(sample).value, value) <= 0
        ]
        if not _ratio(sample) > _ratio(self.incumbent.held_out):
            faults.append("is no fairer than the incumbent")
        if _selects_otherwise(sample, self.incumbent.held_out):
            faults.append(f"selects {selected_share(sample):.0%} of the rows, and so cannot be compared")
        if (max_loss := self.incumbent.max_loss) is not None:
            if not self.incumbent.loss(sample)[0] <= max_loss:
                faults.append("gives up more than the tolerance")
            elif self.incumbent.worst_loss(sample)[0] > max_loss:
                faults.append(
                    "selects so many people without a label that it may give up more than the tolerance"
                )
        if pushed := self.incumbent.pushed_under(sample):
            faults.append(f"pushes {listing(pushed)} under a ratio of {self.incumbent.least_ratio:g}")
        return faults

    def _preference(self, tested: Tested) -> tuple[float, ...]:
        """`max` takes the first of equals, which is the mildest."""
        seen = tested.candidates.sample(tested.step, tested.candidates.seen)
        if not tested.is_viable:
            return 0, -len(tested.faults), _ratio(seen)
        if not self.budget:
            return 1, _ratio(seen)
        return (1, 0) if tested.source.remedy else (1, 1, selected_label(seen)[0])

    def _audit(self, kept: Tested) -> Report:
        """Leaves the model at the chosen step."""
        source, job, model = kept.source, self.job, kept.source.path.model
        source.path.move(0)
        plain = Baseline.of(copy_of(model), job.parts.test) if source.remedy else Baseline()
        ship(source.path, kept.candidates, kept.step)
        # A column cannot be asked about other inputs, so a remedy's work is set against its own plain model.
        change = plain.change_to(model, job.parts.test)
        unlabelled = self.incumbent.more_unlabelled(kept.candidates.sample(kept.step, kept.held_out))[0]
        cautions = [
            *self.cautions,
            *([_UNLABELLED.format(unlabelled)] if unlabelled > _MANY_UNLABELLED else []),
        ]
        card = {"incumbent": self.title, "max_loss": self.incumbent.max_loss, "viable": kept.is_viable}
        if source.remedy is None:
            card |= {"score": source.name, "remedy_sentence": OWN_COLUMN}
        proof = {
            "cautions": [*([] if kept.is_viable else [NOT_VIABLE]), *cautions],
            "unproven": None if kept.is_viable else NOT_VIABLE,
            "advice": source.path.advice,
            "remedy": change and change | {"against": "unconstrained model"},
        }
        return job.audit(
            model, source.settings, self.baseline, source.remedy, proof, card=card, search=source.search
        )


def _one_step(people: Population, scores: np.ndarray) -> Scored:
    return Scored(people, lambda step: people.align(scores, "scores"))


def _selects_otherwise(sample: Sample, incumbent: Sample) -> bool:
    return is_far_from(selected_share(incumbent), selected_share(sample), len(sample.rows))


def _ratio(sample: Sample) -> float:
    return float(np.nan_to_num(ImpactRatio().measure(sample).value))
