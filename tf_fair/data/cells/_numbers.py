"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, $1 234, (12), 50%."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_NUMBER_LIKE = (
    r"^([^A-Za-z]*\d[^A-Za-z]*([eE][-+]?\d+)?|[-+]?[iI][nN][fF]\w*)$"  # Spares words the work below.
)
_CURRENCY = r"^([-+(]?)\p{Sc}\s*|\s*\p{Sc}(\)?)$"


def _grammar(decimal: str) -> str:
    point, comma = re.escape(decimal), "," if decimal == "." else r"\."
    # The second form of grouping is the Indian one, 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}([{comma} ']\d{{3}})+|[1-9]\d?({comma}\d\d)+{comma}\d{{3}}"
    return rf"(?i)^[-+]?(((\d+|{grouped})({point}\d*)?|{point}\d+)(e[-+]?\d+)?|inf|infinity)$"


def parse_numbers(texts: pa.Array, decimal: str) -> np.ndarray:
    """Reads trimmed texts with this decimal mark. Whatever is not a number becomes NaN."""
    if decimal == ".":
        try:
            return pc.cast(texts, pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            pass
    could_be = pc.match_substring_regex(texts, _NUMBER_LIKE)
    if not pc.any(could_be).as_py():
        return np.full(len(texts), np.nan)
    texts = pc.if_else(could_be, texts, None)
    for pattern, replacement in (
        (r"\p{Zs}", " "),
        (r"\x{2212}", "-"),
        (r"\x{2019}", "'"),
        (_CURRENCY, r"\1\2"),
        (r"^\((.*)\)$", r"-\1"),
        (r" ?%$", "e-2"),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    texts = pc.if_else(pc.match_substring_regex(texts, _grammar(decimal)), texts, None)
    texts = pc.replace_substring_regex(texts, "[, ']" if decimal == "." else "[. ']", "")
    return pc.cast(pc.replace_substring(texts, ",", "."), pa.float64()).to_numpy(zero_copy_only=False)


def readings(texts: pa.Array) -> dict[str, np.ndarray]:
    """What the texts mean under each decimal mark."""
    with_point = parse_numbers(texts, ".")
    has_marks = pc.any(pc.match_substring_regex(texts, "[.,]")).as_py()
    return {".": with_point, ",": parse_numbers(texts, ",") if has_marks else with_point}


def has_leading_zeros(texts: pa.Array) -> bool:
    """Whether these are codes, such as 007 or 02134, which a number would not keep."""
    return bool(pc.any(pc.match_substring_regex(texts, r"^0\d+$")).as_py())
