"""Says when a cut does not select the share that it is named for, and when ties are in its way."""

from collections.abc import Iterator, Sequence

import numpy as np

from tf_fair.budgets import Sample
from tf_fair.budgets._selection import Selection, is_far_from

_LARGE_TIE = 0.1  # Of those selected.


def share_cautions(sample: Sample, shares: Sequence[float], is_missed: bool) -> Iterator[str]:
    """`shares` are the cuts that were asked for, in the order of the sample's."""
    for asked, title, selected in zip(shares, Selection(tuple(shares)).titles, sample.selected, strict=False):
        # A top k is stored as a share of the rows, and any other cut as one of their weight.
        found = min(
            (selected.mean(), np.average(selected, weights=sample.weights)), key=lambda one: abs(one - asked)
        )
        ties = "" if sample.has_queries else _ties_at_cut(sample.scores, selected)
        if is_far_from(asked, found, len(selected)):
            cause = "Each list's share is rounded up." if sample.has_queries else ties
            cause = cause or "These rows score otherwise than those that placed the threshold."
            yield f'The "{title}" selects {found:.1%} of these rows. {cause}'
        elif ties and is_missed:
            yield f"{ties} That may be what keeps the {title} from its limit."


def _ties_at_cut(falling: np.ndarray, selected: np.ndarray) -> str:
    count = int(np.count_nonzero(selected == 1))
    tied = max(int(np.sum(falling == score)) for score in falling[max(count - 1, 0) : count + 1])
    if tied <= max(_LARGE_TIE * count, 2) or (selected % 1).any():
        return ""
    return (
        f"Ties: {tied / len(falling):.0%} of the rows share one score next to the cut, and a threshold takes "
        "all of them or none. A finer score would help."
    )
