"""The remedies by name, and which one a job uses."""

from collections.abc import Sequence

from tf_fair._checks import check_choice
from tf_fair.budgets import Budget
from tf_fair.data._messages import listing
from tf_fair.errors import InputError
from tf_fair.models import METHODS, FairModel
from tf_fair.models._building import Method, method_class
from tf_fair.runs.remedies._estimate import Estimate, Group
from tf_fair.runs.remedies._inputs import Inputs
from tf_fair.runs.remedies._remedy import Remedy
from tf_fair.runs.remedies._training import PAPERS_METHODS, Training

# The mildest first.
REMEDIES: dict[str, Remedy] = {remedy.name: remedy for remedy in (Inputs(), Training(), Estimate())}


def remedy_named(name: str, budget: Budget | None) -> Remedy:
    check_choice("remedy", name, REMEDIES)
    if not budget:
        raise InputError("A remedy needs a limit to meet, such as --min-impact-ratio 0.8.")
    if not budget.rules:
        raise InputError(
            "A remedy is for a limit on the scores. With --max-leakage alone, leave --remedy out."
        )
    if budget.max_leakage is not None and name != Training.name:
        raise InputError(
            f"--remedy {name} does not hide the group, as --max-leakage asks. Use --remedy training."
        )
    return REMEDIES[name]


def remedy_of(model: FairModel, budget: Budget | None) -> Remedy | None:
    """What a model does with the group when no remedy was asked for. The gravest that applies names it."""
    remedies = (Group(), *reversed(REMEDIES.values()))
    return next((remedy for remedy in remedies if remedy.applies_to(model, budget or Budget())), None)


def remedy_of_methods(methods: Sequence[Method], budget: Budget | None) -> Remedy | None:
    """The remedy that sets up training when none was named: the papers' methods need its help for a proof."""
    are_papers = bool(methods) and all(issubclass(method_class(one), PAPERS_METHODS) for one in methods)
    return REMEDIES[Training.name] if are_papers and budget and budget.needs_proof else None


def check_methods(remedy: Remedy, methods: Sequence[Method]) -> None:
    for method in map(method_class, methods):
        if not remedy.allows(method):
            allowed = [name for name, one in METHODS.items() if remedy.allows(one)]
            raise InputError(
                f"`{method.method}` does not go with --remedy {remedy.name}. Leave --method out, or choose "
                f"from {listing(allowed, 10)}."
            )
