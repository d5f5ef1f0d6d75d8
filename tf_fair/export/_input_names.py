"""Chooses a signature input name for each column."""

import itertools
import keyword
import re
import unicodedata
from collections.abc import Sequence

# What TensorFlow allows in the name of a graph node. It would drop a slash at the end.
_NODE_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./>-]*(?<!/)")


def choose_input_names(columns: Sequence[str], others: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Each column's input name, and a free name like each of the `others`, which are no features.

    A name that TensorFlow can export is kept. Any other gets a plain spelling, numbered if need be:
    `capital gain` becomes `capital_gain`, `âge` becomes `age` and `class` becomes `class_2`.
    """
    parameters = {"self"}  # TensorFlow passes inputs to its own methods as keyword arguments.
    nodes: set[str] = set()

    def claim(name: str) -> bool:
        parameter, node = _parameter_name(name), name.lower()
        is_legal = _NODE_NAME.fullmatch(name) and not keyword.iskeyword(parameter)
        if not is_legal or parameter in parameters or node in nodes:
            return False
        parameters.add(parameter)
        nodes.add(node)
        return True

    def claim_like(name: str) -> str:
        unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = "_".join(re.findall(r"[A-Za-z0-9]+", unaccented)) or "column"
        numbered = (f"{stem}_{number}" for number in itertools.count(2))
        return next(filter(claim, itertools.chain([stem], numbered)))

    # First, so that a respelled column never takes the name of one that could have stayed.
    kept = {column for column in columns if claim(column)}
    names = {column: column if column in kept else claim_like(column) for column in columns}
    return names, [name if claim(name) else claim_like(name) for name in others]


def _parameter_name(name: str) -> str:
    """The Python parameter that TensorFlow derives from an input name. No two may be equal."""
    parameter = re.sub(r"[^A-Za-z0-9]", "_", name)
    return parameter if parameter[:1].isalpha() else f"arg_{parameter}"
