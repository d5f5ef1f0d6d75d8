"""Flags from a TOML file, and values typed as `NAME=VALUE`."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import typer

from tf_fair.data._messages import listing, quote
from tf_fair.errors import InputError

# A recipe's tables, and the repeatable `NAME=VALUE` flag that each one stands for.
_TABLES = {"settings": "set", "objective": "objective", "vary": "vary"}


def read_recipe(context: typer.Context, path: Path | None) -> Path | None:
    """Makes the recipe's values the defaults, so that flags on the command line win."""
    if path is None:
        return None
    try:
        recipe = tomllib.loads(path.expanduser().read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the recipe {path}: {getattr(error, 'strerror', None) or error}."
        ) from error
    flags = {one.opts[0].lstrip("-").lower(): one for one in context.command.params if one.name != "config"}
    context.default_map = {}
    for key, value in recipe.items():
        name = key.strip().lower().replace("_", "-")
        if isinstance(value, dict) and _TABLES.get(name) in flags:
            context.meta[_TABLES[name]] = value
        elif name not in flags:
            raise InputError(
                f"The recipe {path} has {quote(key)}, which is no flag of `{context.info_name}`. "
                f"It can have {listing(flags, 60)}."
            )
        elif flags[name].multiple:
            context.default_map[str(flags[name].name)] = list(
                map(_as_typed, value if isinstance(value, list) else [value])
            )
        elif isinstance(value, list | dict):
            raise InputError(f"In the recipe {path}, {quote(key)} takes one value, not {quote(value)}.")
        else:
            context.default_map[str(flags[name].name)] = _as_typed(value)
    return path


def is_typed(context: typer.Context, name: str) -> bool:
    """Whether a flag's value comes from the command line, and not from a recipe or its default."""
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def _as_typed(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def assignments(context: typer.Context, flag: str, typed: Iterable[str] | None) -> dict[str, Any]:
    """The recipe's table for `flag`, and over it each `NAME=VALUE`. A value is TOML, or else plain text."""
    values: dict[str, Any] = {}
    for assignment in typed or ():
        name, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--{flag} takes NAME=VALUE, but got {quote(assignment)}.")
        if (name := _key(name)) in values:
            raise InputError(f"--{flag} gives {quote(name)} twice. Keep one.")
        try:
            values[name] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            values[name] = {"True": True, "False": False}.get(text.strip(), text.strip())
    return {_key(name): value for name, value in context.meta.get(flag, {}).items()} | values


def _key(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def group_shares(typed: Iterable[str] | None) -> dict[str, Any] | None:
    """Each `--min-share GROUP=X`. A group's name stays as it is typed, and may hold `=` itself."""
    shares: dict[str, Any] = {}
    for assignment in typed or ():
        group, equals, share = assignment.rpartition("=")
        if not equals:
            raise InputError(f"--min-share takes GROUP=X, such as small=0.3, but got {quote(assignment)}.")
        if group in shares:
            raise InputError(f"--min-share names the group {quote(group)} twice.")
        shares[group] = share
    return shares or None
