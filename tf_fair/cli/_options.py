"""Groups of flags that several commands share."""

import dataclasses
import functools
import inspect
import shlex
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from tf_fair.budgets import LIMITS, Budget
from tf_fair.errors import InputError


def flag(help_text: str, *names: str, metavar: str | None = None, **options: Any) -> Any:
    return typer.Option(*names, help=help_text, metavar=metavar, **options)


class Command(TyperCommand):
    """Refuses a single-valued flag that is given twice, of which Typer would keep the last in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta["command"] = shlex.join(["tf-fair", ctx.info_name, *args])
        _, _, used = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(used).items():
            if count > 1 and not (parameter.multiple or getattr(parameter, "is_flag", False)):
                raise InputError(
                    f"{parameter.opts[0]} takes one value, but is given {count} times. Keep one."
                )
        return super().parse_args(ctx, args)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take dataclasses, whose fields become flags. Typer has no option groups of its own."""

    @functools.wraps(function)
    def run(**values: Any) -> None:
        _call(function, values)

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in _flags_of(function)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _flags_of(target: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(target).parameters.values():
        yield from _flags_of(parameter.annotation) if _is_group(parameter) else [parameter]


def _call(target: Any, values: dict[str, Any]) -> Any:
    return target(
        **{
            name: _call(parameter.annotation, values) if _is_group(parameter) else values[name]
            for name, parameter in inspect.signature(target).parameters.items()
        }
    )


def _is_group(parameter: inspect.Parameter) -> bool:
    return isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation)


Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A file, a folder of Parquet files, - for standard input, or a known data set such as adult.",
    ),
]
RunFolder = Annotated[
    Path, typer.Argument(metavar="RUN", help="The folder that `train`, `tune` or `adjust` wrote.")
]
Trial = Annotated[int | None, flag("Use this point of the search's front, not the winner.", metavar="N")]
Seed = Annotated[int, flag("One seed gives one result.", metavar="N")]
Cutoff = Annotated[int, flag("The cut-off of nDCG and of exposure.", "--k", metavar="N")]
MinGroupShare = Annotated[
    float | None,
    flag("Leave smaller groups out of the limits, and name them. Such as 0.02.", metavar="X"),
]
Overwrite = Annotated[bool, flag("Replace what an earlier command wrote to --out.", "--overwrite")]


@dataclasses.dataclass(frozen=True)
class People:
    within: Annotated[
        str | None, flag("Compare people within each value of this column, such as a job.", metavar="COL")
    ] = None
    person: Annotated[
        str | None, flag("The column that says whose each row is, if one person has several.", metavar="COL")
    ] = None
    count: Annotated[str | None, flag("The column that says how many people each row is.", metavar="COL")] = (
        None
    )
    group_probability: Annotated[
        list[str] | None,
        flag("An estimated group, and the column of its probability. Repeatable.", metavar="NAME=COL"),
    ] = None


@dataclasses.dataclass(frozen=True)
class Roles(People):
    label: Annotated[str | None, flag("The column of outcomes.", metavar="COL")] = None
    sensitive: Annotated[
        list[str] | None, flag("The column of groups. Repeat it to cross several.", metavar="COL")
    ] = None
    protected: Annotated[str | None, flag("Make two groups: this value and the rest.", metavar="VALUE")] = (
        None
    )
    positive: Annotated[str | None, flag("The label value that ranks first.", metavar="VALUE")] = None
    query: Annotated[
        str | None, flag("The column that says which rows compete in one list.", metavar="COL")
    ] = None
    high_is_bad: Annotated[bool, flag("A high score harms the person, as a risk does.", "--high-is-bad")] = (
        False
    )
    weight: Annotated[
        str | None,
        flag(
            "The column of survey weights. A row stays one observation, unlike with --count.", metavar="COL"
        ),
    ] = None
    position: Annotated[
        str | None, flag("The column that says where each row was shown. Corrects clicks.", metavar="COL")
    ] = None
    propensity: Annotated[
        str | None, flag("The column with each row's chance of being seen. Corrects clicks.", metavar="COL")
    ] = None
    gain: Annotated[
        str | None, flag("What a label is worth in nDCG: linear or exponential.", metavar="NAME")
    ] = None


@dataclasses.dataclass(frozen=True)
class Top:
    top_share: Annotated[
        list[float] | None, flag("The share that is selected, such as 0.1. Repeatable.", metavar="X")
    ] = None
    top_k: Annotated[int | None, flag("The first N of each list are selected.", metavar="N")] = None


# Each limit brings its own flag.
_EachLimit: Any = dataclasses.make_dataclass(
    "_EachLimit",
    [(limit.field, Annotated[float | None, flag(limit.help, metavar="X")], None) for limit in LIMITS],
    frozen=True,
)


@dataclasses.dataclass(frozen=True)
class Limits(_EachLimit):
    max_leakage: Annotated[
        float | None,
        flag(
            "The greatest AUC with which a fresh probe may read the group from the representation, such as "
            "0.65. For `train` and `tune`. It is met or missed, never proven.",
            metavar="X",
        ),
    ] = None
    separately: Annotated[
        bool, flag("Hold each limit for each sensitive column, not for their crossing.", "--separately")
    ] = False
    confidence: Annotated[
        float | None,
        flag("Prove every limit with this confidence. For a ratio by default 0.95.", metavar="X"),
    ] = None
    min_group_share: MinGroupShare = None

    def budget(self, usual: Budget | None = None) -> Budget | None:
        """The flags' budget, with whatever else `usual` has."""
        budget = Budget(**(usual or Budget()).to_dict() | given(self))
        if not budget and (options := list(given(self))):
            name = options[0].replace("_", "-")
            raise InputError(f"--{name} says how to hold a limit. Give one, such as --min-impact-ratio.")
        return budget or None


@dataclasses.dataclass(frozen=True)
class Spelling:
    separator: Annotated[str | None, flag("The character between cells, or `tab`.", metavar="CHAR")] = None
    decimal: Annotated[str | None, flag("The decimal mark, `.` or `,`.", metavar="CHAR")] = None
    encoding: Annotated[str | None, flag("Such as cp1252. By default UTF-8.", metavar="NAME")] = None
    date_format: Annotated[str | None, flag("Such as %d/%m/%Y.", metavar="FORMAT")] = None
    header_row: Annotated[int | None, flag("The row with the column names, from 1.", metavar="N")] = None
    sheet: Annotated[str | None, flag("The worksheet of an xlsx file.", metavar="NAME")] = None
    missing: Annotated[
        list[str] | None, flag("Another value that means missing. Repeatable.", metavar="VALUE")
    ] = None


def given(group: Any) -> dict[str, Any]:
    """The flags of a group that the user set."""
    values = dataclasses.asdict(group)
    return {
        name: value for name, value in values.items() if not (value is None or value is False or value == [])
    }
