"""The limits that a user sets on unfairness."""

from dataclasses import dataclass
from numbers import Real

from tf_fair.errors import InputError

_METRIC_OF_FIELD = {
    "max_rnd": "rnd",
    "max_gpa": "gpa",
    "max_parity": "statistical_parity",
    "max_equalized_odds": "equalized_odds",
}


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The most unfairness that a model may show. A budget without limits is falsy.

    Args:
        max_rnd: The limit on `rnd`.
        max_gpa: The limit on `gpa`.
        max_parity: The limit on `statistical_parity`.
        max_equalized_odds: The limit on `equalized_odds`.

    >>> Budget(max_rnd=0.05).limits
    {'rnd': 0.05}
    """

    max_rnd: float | None = None
    max_gpa: float | None = None
    max_parity: float | None = None
    max_equalized_odds: float | None = None

    def __post_init__(self) -> None:
        for field in _METRIC_OF_FIELD:
            limit = getattr(self, field)
            if limit is None:
                continue
            if isinstance(limit, bool) or not isinstance(limit, Real) or not 0 <= float(limit) <= 1:
                raise InputError(
                    f"`{field}` must be a number from 0 to 1, such as 0.05 for 5%, but is {limit!r}."
                )
            object.__setattr__(self, field, float(limit))

    @property
    def limits(self) -> dict[str, float]:
        """The limits that are set, under the metric names of logs and reports."""
        limits = {metric: getattr(self, field) for field, metric in _METRIC_OF_FIELD.items()}
        return {metric: limit for metric, limit in limits.items() if limit is not None}

    def __bool__(self) -> bool:
        return bool(self.limits)
