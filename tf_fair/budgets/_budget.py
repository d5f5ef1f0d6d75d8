"""The limits that a user sets on unfairness."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from tf_fair.budgets.limits._limit import LIMITS, Limit
from tf_fair.budgets.samples._bootstrap import CONFIDENCE
from tf_fair.data import Task
from tf_fair.errors import InputError

LEAKAGE = "leakage"


@dataclass(frozen=True, init=False)
class Budget:
    """The most unfairness that a model may show. A budget without limits is falsy.

    Args:
        max_rnd: The limit on `rnd`.
        max_gpa: The limit on `gpa`.
        max_parity: The limit on `statistical_parity`.
        max_equalized_odds: The limit on `equalized_odds`.
        min_impact_ratio: The least `impact_ratio` at each cut, such as 0.8 for four fifths.
        min_exposure_ratio: The least `exposure_ratio` in the first `k` places.
        max_leakage: The limit on `leakage`: the AUC with which the strongest fresh probe tells a group from
            a model's representation and score. It is met or missed and never proven, and is none of `rules`.
        separately: Holds each limit for each sensitive column, and not for their crossing.
        confidence: Asks for a proof that every limit holds in the population, with this confidence. A limit
            on a ratio always asks for one, by default at 0.95.
        min_group_share: Groups with a smaller share of the people are left out of the limits, and named.
        others: The limits of your own `Limit` classes, which can also be given as keywords.

    >>> Budget(max_rnd=0.05).limits
    {'rnd': 0.05}
    """

    max_rnd: float | None = None
    max_gpa: float | None = None
    max_parity: float | None = None
    max_equalized_odds: float | None = None
    min_impact_ratio: float | None = None
    min_exposure_ratio: float | None = None
    separately: bool = False
    confidence: float | None = None
    others: tuple[tuple[str, float], ...] = ()
    min_group_share: float | None = None
    max_leakage: float | None = None

    def __init__(
        self,
        *,
        max_leakage: float | None = None,
        separately: bool = False,
        confidence: float | None = None,
        min_group_share: float | None = None,
        others: Any = (),
        **limits: float | None,
    ) -> None:
        limits, known = dict(others) | limits, [limit.field for limit in LIMITS]
        if unknown := [field for field in limits if field not in known]:
            raise TypeError(f"There is no limit `{unknown[0]}`. There are {', '.join(known)}, max_leakage.")
        given = {field: _share(field, value) for field, value in limits.items() if value is not None}
        if confidence is not None and not 0.5 <= _share("confidence", confidence) < 1:
            raise InputError(f"`confidence` must be from 0.5 to below 1, such as 0.95, not {confidence!r}.")
        if min_group_share is not None and _share("min_group_share", min_group_share) >= 0.5:
            raise InputError(f"`min_group_share` must be under 0.5, such as 0.02, not {min_group_share!r}.")
        if max_leakage is not None and not (isinstance(max_leakage, Real) and 0.5 < float(max_leakage) < 1):
            raise InputError(
                "`max_leakage` is a probe's AUC, where 0.5 is a guess. It must be above that and under 1, "
                f"such as 0.65, but is {max_leakage!r}."
            )
        if max_leakage is not None and confidence is not None and not given:
            raise InputError(
                "Leakage is never proven, since a stronger probe may exist. Leave --confidence out."
            )
        vars(self).update(
            given,
            max_leakage=max_leakage and float(max_leakage),
            separately=bool(separately),
            confidence=confidence and float(confidence),
            min_group_share=float(min_group_share) if min_group_share else None,
            others=tuple(item for item in sorted(given.items()) if not hasattr(Budget, item[0])),
        )

    @property
    def rules(self) -> dict[Limit, float]:
        """Each limit on the scores that is set, with its value."""
        if unknown := dict(self.others).keys() - {limit.field for limit in LIMITS}:
            raise InputError(
                f"This process lacks the limit `{min(unknown)}`. Import the module that defines it."
            )
        return {limit: vars(self)[limit.field] for limit in LIMITS if limit.field in vars(self)}

    @property
    def limits(self) -> dict[str, float]:
        """The limits that are set, under the names of their metrics."""
        leakage = {} if self.max_leakage is None else {LEAKAGE: self.max_leakage}
        return {limit.metric: value for limit, value in self.rules.items()} | leakage

    @property
    def on_scores(self) -> "Budget | None":
        """The part that a remedy can solve for, and that scores alone can show."""
        return replace(self, max_leakage=None) or None

    @property
    def on_representation(self) -> "Budget | None":
        """The other part."""
        options: dict[str, Any] = {"separately": self.separately, "min_group_share": self.min_group_share}
        return Budget(max_leakage=self.max_leakage, **options) or None

    @property
    def needs_proof(self) -> bool:
        return any(limit.always_proven or self.confidence is not None for limit in self.rules)

    @property
    def proof_confidence(self) -> float:
        return self.confidence or CONFIDENCE

    def check_measurable(self, task: Task) -> None:
        """Refuses a limit that needs each person's group, if the task only estimates it."""
        unfit = [limit.flag for limit in self.rules if not limit.takes_probabilities]
        if task.group_probability and (unfit := unfit + ["--max-leakage"] * bool(self.max_leakage)):
            others = " or ".join(limit.flag for limit in LIMITS if limit.takes_probabilities)
            raise InputError(
                f"{unfit[0]} needs each person's group, and --group-probability only estimates it. "
                f"Use {others}."
            )

    def check_no_leakage(self, job: str) -> None:
        """For a job that has scores alone."""
        if self.max_leakage is not None:
            raise InputError(
                f"--max-leakage limits what a model's representation reveals, and {job} has scores alone. "
                "Leave it out, or give it to `train` or `tune` with one of tf-fair's own methods."
            )

    def excess(self, measured: Mapping[str, float], k: int) -> dict[str, float]:
        """How far a log's figure is past each of `rules`: 0 or less if within it, NaN if undefined."""
        return {
            limit.key(k): limit.excess(measured.get(limit.key(k), math.nan), value)
            for limit, value in self.rules.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """The keywords that make this budget again."""
        options = {
            "max_leakage": self.max_leakage,
            "separately": self.separately,
            "confidence": self.confidence,
            "min_group_share": self.min_group_share,
        }
        limits = {limit.field: value for limit, value in self.rules.items()}
        return limits | {name: value for name, value in options.items() if value}

    def __bool__(self) -> bool:
        return bool(self.limits)


def _share(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"`{name}` must be a number from 0 to 1, such as 0.05 for 5%, but is {value!r}.")
    return float(value)
