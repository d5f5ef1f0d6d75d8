"""Groups whose name reads like a missing answer, and figures without them."""

import re
from collections.abc import Sequence
from typing import Any

from tf_fair.budgets import Limit, Sample
from tf_fair.budgets.samples._bootstrap import Estimate
from tf_fair.budgets.samples._population import Partition
from tf_fair.data.schema._groups import CROSS

_NON_ANSWER = re.compile(
    r"\b(unknown|unk|missing|blank|refused?|declined?|withheld|un(specified|disclosed|stated|reported|answered)"
    r"|undeclared|no (answer|response|data|reply)|(prefer|rather|choose|chose|wish)\w* not|opt(ed)? out"
    r"|not (to )?(known|stated|specified|given|provided|disclosed?|reported|recorded|answer(ed)?|available"
    r"|applicable|collected|declared|say|wish|want)|don ?t (know|wish|want))\b|^(none|null|nan|n a|9{2,}|)$"
)


def reads_like_non_answer(value: str) -> bool:
    is_negative_code = re.fullmatch(r"-9+", value.strip())
    return bool(is_negative_code or _NON_ANSWER.search(" ".join(re.findall(r"[^\W_]+", value.lower()))))


def non_answers(partitions: Sequence[Partition]) -> list[str]:
    """The values that read so. `not Unknown`, which --protected makes, is everyone else."""
    values = dict.fromkeys(part for one in partitions for name in one.names for part in name.split(CROSS))
    return [
        value
        for value in values
        if reads_like_non_answer(value) and not (value.startswith("not ") and value[4:] in values)
    ]


def without_non_answers(sample: Sample, limit: Limit) -> dict[str, Any] | None:
    """The limit's figure if such groups were of unknown group, or None if there is no such group."""
    values = set(non_answers(sample.population.held))
    if not values:
        return None
    answered = [
        partition.without([name for name in partition.names if values & set(name.split(CROSS))])
        for partition in sample.population.held
    ]
    if any(len(partition.names) < 2 for partition in answered):
        return Estimate().to_dict()
    return limit.measure(sample, answered).estimate.to_dict()
