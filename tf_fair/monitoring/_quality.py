"""Whether the model still picks the right people, where the log has labels."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from tf_fair.audit._measure import measure_selected
from tf_fair.budgets import Sample
from tf_fair.budgets.samples._bootstrap import NORMAL_QUANTILE, Estimate, spread_around
from tf_fair.monitoring._changes import Timeline
from tf_fair.monitoring._reference import label_skew
from tf_fair.monitoring._watch import EVERYTHING, Watch

# A fall that is not material, and a typical one, in standard deviations of one row's part in the figure.
_ALLOWED_FALL, _TYPICAL_FALL = 0.05, 0.4
_FEWEST_ROWS = 30
# Labelled rows whose mean rank is within this of the run's are taken to have been chosen alike.
_SAME_SKEW = 0.03
_SPREAD_OF_A_RANK = 12**-0.5


@dataclass(frozen=True)
class Quality:
    """A figure that is higher if the model is better.

    Attributes:
        metric: Its key.
        in_the_run: On the run's held-out rows.
        measure: On any rows, with how many of them it rests on.
        spread: The standard deviation of one row's part in it.
        parts: Each entry's part, roughly, to date a change by.
        suits: Whether labelled rows of this `label_skew` can be compared with the run's.
    """

    metric: str
    in_the_run: Estimate
    measure: Callable[[Sample], tuple[Estimate, float]]
    spread: float
    parts: np.ndarray
    suits: Callable[[float], bool]

    def judge(self, watch: Watch, chance: float) -> dict[str, Any]:
        """One of the findings' `quality`. Half of `chance` goes to the run's figure, a sample's too."""
        assert self.in_the_run.value is not None
        assert self.in_the_run.interval is not None
        run_error = (self.in_the_run.value - self.in_the_run.interval[0]) / NORMAL_QUANTILE
        floor = self.in_the_run.value + special.ndtri(chance / 2) * run_error - _ALLOWED_FALL * self.spread
        proofs = []
        for look in watch.log.looks(chance / 2):
            quick, rows = self._measure(watch, look.rows, resampled=False)
            if quick.value is None or quick.value >= floor or rows < _FEWEST_ROWS:
                continue
            found = self._measure(watch, look.rows)[0]
            if found.replicates is not None and self._is_comparable(watch, look.rows):
                error = max(np.nanstd(found.replicates[1:]), self.spread / np.sqrt(rows))
                best = quick.value + error * look.margin(error, _TYPICAL_FALL * self.spread)
                if best < floor:
                    proofs.append(watch.log.span(look.rows) | found.to_dict() | {"at_best": best})
        onset = Timeline(watch.log, ()).onset(self.parts) if proofs else None
        onset = onset if onset and onset.is_clear else None
        return {
            "metric": self.metric,
            **self._measure(watch, EVERYTHING)[0].to_dict(),
            "in_the_run": self.in_the_run.to_dict(),
            "is_comparable": self._is_comparable(watch, EVERYTHING),
            "periods": [self._stretch(watch, part) for part in watch.log.periods],
            "alarm": bool(proofs),
            "evidence": min(proofs, key=lambda proof: proof["at_best"], default=None),
            "since": onset and onset.to_dict(watch.log),
            "recent": onset and self._stretch(watch, slice(onset.start, None)),
        }

    def _measure(self, watch: Watch, part: slice, *, resampled: bool = True) -> tuple[Estimate, float]:
        sample = watch.whole if part == EVERYTHING else watch.sample(part, resampled=resampled)
        return (Estimate(), 0) if sample is None else self.measure(sample)

    def _stretch(self, watch: Watch, part: slice) -> dict[str, Any]:
        return watch.log.span(part) | self._measure(watch, part)[0].to_dict()

    def _is_comparable(self, watch: Watch, part: slice) -> bool:
        return self.suits(label_skew(watch.ranks[part], watch.labels[part]))


def qualities(watch: Watch, report: Mapping[str, Any], skew_in_the_run: float | None) -> Iterator[Quality]:
    """Those that both the run's report and the log have.

    Where only the chosen have labels, an AUC is lower and a mean label higher than among everyone.
    """
    if watch.whole.missing_order:
        return

    def is_alike(skew: float) -> bool:
        return skew_in_the_run is not None and abs(skew - skew_in_the_run) < _SAME_SKEW

    def is_no_less(skew: float) -> bool:
        return skew_in_the_run is not None and (abs(skew_in_the_run) < _SAME_SKEW or is_alike(skew))

    labels, selected = watch.labels, (report.get("selected_label") or {}).get("scores") or {}
    if watch.selected is not None and selected.get("interval"):
        of_selected = np.where(watch.selected > 0, labels, np.nan)
        known = of_selected[~np.isnan(of_selected)]
        spread = max(
            np.nanstd(labels), known.std() if len(known) else 0, selected["interval"][1] - selected["value"]
        )
        in_the_run = Estimate(selected["value"], selected["interval"])
        yield Quality("selected_label", in_the_run, _selected_label, spread, of_selected, is_no_less)
    if interval := report["intervals"].get("auc"):
        agreement = (watch.ranks - 0.5) * np.sign(labels - np.nanmean(labels))
        in_the_run = Estimate(report["metrics"]["auc"], interval)
        yield Quality("auc", in_the_run, _auc, _SPREAD_OF_A_RANK, agreement, is_alike)


def _selected_label(sample: Sample) -> tuple[Estimate, float]:
    return measure_selected(sample), float(sample.selected[0] @ ~np.isnan(sample.labels))


def _auc(sample: Sample) -> tuple[Estimate, float]:
    if sample.pairs is None:
        return Estimate(), 0
    known = sample.labels[~np.isnan(sample.labels)]
    # The rows of the rarer labels set its precision.
    return spread_around(sample.pairs.overall), len(known) - int(
        np.unique(known, return_counts=True)[1].max()
    )
