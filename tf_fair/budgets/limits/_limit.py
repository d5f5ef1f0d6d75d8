"""What a limit is."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np

from tf_fair.budgets.limits._figure import Figure
from tf_fair.budgets.samples._gaps import Gaps
from tf_fair.budgets.samples._population import Partition
from tf_fair.budgets.samples._sample import Sample
from tf_fair.data._messages import quote
from tf_fair.errors import UndefinedMetricError

LIMITS: list["Limit"] = []

_CONSTANT = "The score is the same throughout each list, so it ranks no one and cannot be called fair."
_NO_RULE = "There are no decisions. Give --top-share, --top-k or --threshold to turn the scores into some."
_ESTIMATED = "It needs each person's group, and the groups are only estimated."
_NO_SHARED_STRATUM = "No value of {} holds two groups whose rates can be compared."
_ALL_ALIKE = "Every row gets the same decision, which treats all groups alike and says nothing."

# `[gaps, parts]`, where a gap's size is the sum of its absolute parts, and the groups `[2, gaps]`.
Reading = tuple[np.ndarray, np.ndarray]


class Limit:
    """One kind of unfairness that a `Budget` can limit. Subclass it, and write `gaps`.

    The subclass then has a keyword of `Budget` and a flag, and the solver, the proof, the report and
    `monitor` all know it.

    Attributes:
        field: `Budget`'s keyword and, with dashes, the flag.
        metric: The figure's key in logs and reports.
        title: Its name in a sentence.
        meaning: What it says, for the report.
        undefined: Why there is no figure, if none of the gaps is defined.
        needs: Whether it measures the `"ranking"`, or the `"decisions"` in `sample.cuts`.
        is_ratio: Its gaps are logarithms of ratios, and the limit is a least ratio and not a greatest gap.
        always_proven: A budget that holds it asks for a proof even without a `confidence`.
        acts_at_one_depth: One shift for each group can meet it, so the solver needs no bends.
        is_mean_over_lists: With queries it averages each list's own figure, so more lists do not lower it.
        takes_probabilities: It can be measured where groups are only estimated.
        spread_by_noise: The standard error of a gap, over the mean size that luck alone gives it.
    """

    field: ClassVar[str] = ""
    metric: ClassVar[str]
    title: ClassVar[str]
    meaning: ClassVar[str]
    undefined: ClassVar[str] = "Too few groups have rows to compare."
    needs: ClassVar[Literal["ranking", "decisions"]] = "ranking"
    is_ratio: ClassVar[bool] = False
    always_proven: ClassVar[bool] = False
    acts_at_one_depth: ClassVar[bool] = False
    is_mean_over_lists: ClassVar[bool] = False
    takes_probabilities: ClassVar[bool] = False
    spread_by_noise: ClassVar[float] = 1.25

    def __init_subclass__(cls) -> None:
        if not vars(cls).get("field"):
            return  # A subclass that inherits its keyword must not take the place of its parent.
        taken = next((type(limit) for limit in LIMITS if limit.field == cls.field), None)
        # A notebook's cell may define the same class again.
        if taken is not None and (taken.__module__, taken.__qualname__) != (cls.__module__, cls.__qualname__):
            raise TypeError(f"`{cls.field}` is the field of {taken.__name__}. Give {cls.__name__} its own.")
        others = [limit for limit in LIMITS if limit.field != cls.field]
        if "metric" not in vars(cls) and any(limit.metric == cls.metric for limit in others):
            cls.metric = cls.field.removeprefix("min_").removeprefix("max_")
        if any(limit.metric == cls.metric for limit in others):
            raise TypeError(f"`{cls.metric}` is the metric of another limit. Give {cls.__name__} its own.")
        LIMITS[:] = [*others, cls()]

    def gaps(self, sample: Sample) -> Iterable[Gaps]:
        """The comparisons between `sample`'s groups. May raise `UndefinedMetricError` with a cause."""
        raise NotImplementedError

    def key(self, k: int) -> str:
        """`metric`, with the depth `k` if the figure depends on it."""
        return self.metric

    def is_reported(self, sample: Sample) -> bool:
        """Whether an audit gives the figure even if it is not limited."""
        return False

    def gauge(self, sample: Sample) -> Callable[[Sample], Reading]:
        """What the solver reads off hundreds of other orders of these rows. It may be rough, if quick."""

        def read(reordered: Sample) -> Reading:
            blocks = list(self.gaps(reordered))
            gaps = np.concatenate([block.steady for block in blocks])
            return gaps[:, None], np.hstack([block.groups for block in blocks])

        return read

    @property
    def flag(self) -> str:
        return "--" + self.field.replace("_", "-")

    @property
    def help(self) -> str:
        return f"The {'least' if self.is_ratio else 'greatest'} {self.title} allowed. {self.meaning}"

    def as_gap(self, figure: Any) -> Any:
        """A figure or limit on the scale of `gaps`."""
        with np.errstate(divide="ignore"):
            return -np.log(figure) if self.is_ratio else figure

    def as_figure(self, gap: Any) -> Any:
        return np.exp(-gap) if self.is_ratio else gap

    def excess(self, figure: float, limit: float) -> float:
        """How far a figure is past the limit; 0 or less if it is within it."""
        return limit - figure if self.is_ratio else figure - limit

    def measure(self, sample: Sample, partitions: Iterable[Partition] | None = None) -> Figure:
        """The figure over these divisions; by default over all that the limits are held for."""
        blocks = []
        try:
            if self.needs == "decisions" and not (sample.cuts and any(cut.vary for cut in sample.cuts)):
                raise UndefinedMetricError(_ALL_ALIKE if sample.cuts else _NO_RULE)
            for partition in partitions or sample.population.held:
                if partition.probabilities is not None and not self.takes_probabilities:
                    raise UndefinedMetricError(_ESTIMATED)
                found = [
                    (replace(gaps, of_lists=sample.has_queries), partition)
                    for gaps in self.gaps(sample.by(partition))
                ]
                if all(np.isnan(gaps.sizes).all() for gaps, _ in found):
                    strata, is_pooled = sample.population.strata, any(gaps.by_stratum for gaps, _ in found)
                    cause = _NO_SHARED_STRATUM.format(quote(strata.title)) if strata and is_pooled else None
                    raise UndefinedMetricError(cause or self.undefined)
                blocks += found
            if self.needs == "ranking" and sample.is_constant:
                raise UndefinedMetricError(_CONSTANT)
        except UndefinedMetricError as error:
            return Figure(self, (), str(error))
        return Figure(self, blocks)
