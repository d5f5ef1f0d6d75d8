"""Where some rows put a scorer against one limit, for `compare` and `monitor`."""

from typing import Any

from tf_fair.budgets._proof import ROUNDING
from tf_fair.budgets.limits._figure import Figure
from tf_fair.budgets.samples._population import Population


def standing(
    figure: Figure, allowed: float, confidence: float, population: Population, obstacle: str | None
) -> dict[str, Any]:
    """The figure with its `status`. With an `obstacle` nothing is proven."""

    def is_past(value: float) -> bool:
        return figure.limit.excess(value, allowed) > ROUNDING

    if not figure.blocks:
        status = "unmeasured"
    elif is_past(figure.value) or is_past(figure.at_best(confidence)):
        status = "missed"
    else:
        status = "not proven" if obstacle or is_past(figure.at_worst(confidence)) else "proven"
    return figure.estimate.to_dict() | {
        "status": status,
        "obstacle": obstacle,
        "stratum": stratum_past(figure, allowed, confidence, population),
        "undefined": figure.reason,
        "left_out": figure.left_out,
    }


def stratum_past(
    figure: Figure, allowed: float, confidence: float, population: Population
) -> dict[str, Any] | None:
    """The stratum that is most surely past the limit, if any is."""
    worst = next(iter(figure.in_strata(confidence)), None)
    if worst is None or population.strata is None or figure.limit.excess(worst.at_best, allowed) <= ROUNDING:
        return None
    return worst._asdict() | {"stratum": population.strata.names[worst.stratum]}
