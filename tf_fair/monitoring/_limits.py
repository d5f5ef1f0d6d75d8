"""Each of a run's limits over time. Any `Limit` will do: it is asked only for its figure and its bounds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tf_fair.audit._standing import stratum_past
from tf_fair.budgets import Gaps, Limit, RateGaps
from tf_fair.budgets._proof import ROUNDING
from tf_fair.budgets.limits._figure import Figure
from tf_fair.metrics._arrays import divide
from tf_fair.monitoring._changes import Onset
from tf_fair.monitoring._watch import EVERYTHING, Watch

# How far past its limit a gap typically is, in the logarithm of a ratio and in a difference.
_TYPICAL_RATIO, _TYPICAL_DIFFERENCE = 0.3, 0.1
# Two stretches of the log differ from this many standard errors on. That only chooses what is told first.
_DIFFERENT = 2.0


@dataclass(frozen=True)
class WatchedLimit:
    """A limit, and the value that its figure may not pass.

    Where groups are estimated, the truth is taken to lie between two estimates, and only both can show
    that it is past the limit. But a run that `kept_both` at launch is held to both.
    """

    watch: Watch
    limit: Limit
    allowed: float
    kept_both: bool = False

    def judge(self, chance: float, onsets: Sequence[Onset], obstacle: str | None) -> dict[str, Any]:
        """One of the findings' `limits`. If the limit holds, `alarm` is ever true with at most this `chance`.

        Args:
            chance: Of a false alarm.
            onsets: When the figure may have changed, the likeliest first.
            obstacle: Why it cannot be measured.
        """
        limit, log = self.limit, self.watch.log
        whole = Figure(limit, (), obstacle) if obstacle else self._figure(EVERYTHING)
        start, evidence = self._evidence(chance) if whole.blocks else (0, None)
        needs_labels = not (whole.blocks or obstacle) and self._needs_labels()
        whole = Figure(limit, (), "Too few rows of each group have a label.") if needs_labels else whole
        entry = {
            "metric": limit.key(self.watch.k),
            "title": limit.title,
            "meaning": limit.meaning,
            "limit": self.allowed,
            "at_least": limit.is_ratio,
            **_describe(whole),
            "needs_labels": needs_labels,
            "periods": [self._stretch(part) for part in log.periods if whole.blocks],
            "alarm": evidence is not None,
            "evidence": evidence,
            **dict.fromkeys(("since", "recent", "earlier", "recent_start")),
        }
        for onset in onsets if whole.blocks else ():
            if self._differs_from(onset.start):
                return entry | self._parted_at(onset.start) | {"since": onset.to_dict(log)}
        return entry | self._parted_at(start) if start else entry

    def _figure(self, part: slice, *, resampled: bool = True) -> Figure:
        watch = self.watch
        sample = watch.whole if part == EVERYTHING else watch.sample(part, resampled=resampled)
        if sample is None:
            return Figure(self.limit, (), "No list starts in these rows.")
        return self.limit.measure(sample, watch.held(sample))

    def _stretch(self, part: slice) -> dict[str, Any]:
        entries = self.watch.entries(part)
        return self.watch.log.span(entries if len(entries) else part) | _describe(self._figure(part))

    def _parted_at(self, start: int) -> dict[str, Any]:
        parts = {"earlier": slice(start), "recent": slice(start, None)}
        return {name: self._stretch(part) for name, part in parts.items()} | {"recent_start": start}

    def _evidence(self, chance: float) -> tuple[int, dict[str, Any] | None]:
        """The stretch that is furthest past the limit at its best, if any is, and where it starts."""
        limit, shown = self.limit, ROUNDING
        found: tuple[int, dict[str, Any] | None] = (0, None)
        for look in self.watch.log.looks(chance):
            # Resampling is the cost, and only a figure past the limit, or one of its strata, can need it.
            quick = self._figure(look.rows, resampled=False).value
            if not (limit.excess(quick, self.allowed) > 0 or self.watch.people.strata):
                continue
            if not (figure := self._figure(look.rows)).blocks:
                continue
            tail = look.tail(
                _typical_error(figure), _TYPICAL_RATIO if limit.is_ratio else _TYPICAL_DIFFERENCE
            )
            if tail and (excess := limit.excess(best := self._at_best(figure, tail), self.allowed)) > shown:
                span = self.watch.log.span(self.watch.entries(look.rows))
                proof = {
                    "at_best": best,
                    "stratum": stratum_past(figure, self.allowed, 1 - tail, self.watch.people),
                }
                found, shown = (look.start, span | _describe(figure) | proof), excess
        return found

    def _at_best(self, figure: Figure, tail: float) -> float:
        flanks = list(figure.by_estimator.values()) if self.kept_both and figure.by_estimator else [figure]
        return max((one.at_best(1 - tail / len(flanks)) for one in flanks), key=self.limit.as_gap)

    def _differs_from(self, start: int) -> bool:
        earlier, recent = (self._figure(part) for part in (slice(start), slice(start, None)))
        if not (earlier.blocks and recent.blocks):
            return False
        gaps = [self.limit.as_gap(figure.value) for figure in (earlier, recent)]
        errors = [_worst_gap(figure)[0] for figure in (earlier, recent)]
        return bool(gaps[0] != gaps[1] and abs(gaps[0] - gaps[1]) > _DIFFERENT * math.hypot(*errors))

    def _needs_labels(self) -> bool:
        """Whether the figure would be defined if every row had a label."""
        people = self.watch.people
        labels = np.random.default_rng(0).integers(0, 2, len(people.labels)).astype(float)
        labelled = replace(self.watch, people=replace(people, labels=labels))
        return bool(replace(self, watch=labelled)._figure(slice(0, None), resampled=False).blocks)


def _typical_error(figure: Figure) -> float:
    """It falls with the root of the log's size, whichever gap is the worst, and so serves as a clock."""
    return float(np.nanmedian(np.concatenate([_errors_if_even(gaps) for gaps, _ in figure.blocks])))


def _errors_if_even(gaps: Gaps) -> np.ndarray:
    """A ratio's own error never falls while a group is shut out, and would stop the clock."""
    if not (isinstance(gaps, RateGaps) and gaps.is_ratio):
        return gaps.errors
    rate = (np.nansum(gaps.rates * gaps.trials) + 0.5) / (np.nansum(gaps.trials) + 1)
    return np.sqrt(divide(1 - rate, rate * gaps.trials)[gaps.groups].sum(axis=0))


def _worst_gap(figure: Figure) -> tuple[float, dict[str, Any]]:
    """The standard error of the gap that the figure rests on, and whom it lies between."""
    sizes = [np.where(gaps.counted, gaps.sizes, -1) for gaps, _ in figure.blocks]
    block = int(np.argmax([one.max() for one in sizes]))
    (gaps, partition), index = figure.blocks[block], sizes[block].argmax()
    lower_first = gaps.groups[:: 1 if gaps.replicates[0, index] < 0 else -1, index]
    return gaps.errors[index], {
        "by": partition.title,
        "groups": [partition.names[one] for one in lower_first],
    }


def _describe(figure: Figure) -> dict[str, Any]:
    return figure.estimate.to_dict() | {
        "undefined": figure.reason,
        "left_out": figure.left_out,
        "between": _worst_gap(figure)[1] if figure.blocks else None,
        "is_pooled": any(gaps.by_stratum for gaps, _ in figure.blocks),
        "estimates": {name: one.value for name, one in figure.by_estimator.items()},
    }
