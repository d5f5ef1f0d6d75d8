"""Guesses from English names and values which inputs are attributes that the law often protects."""

import re
from collections.abc import Iterable

from tf_fair.data.schema._columns import CategoricalColumn, Column

# For each attribute: words of a column's name, and values of which it takes two.
_SIGNS = {
    "sex or gender": ("sex|gender|(fe)?male|transgender", "(fe)?male|(wo)?m[ae]n|non ?binary|mrs?|ms|miss"),
    "race or ethnicity": (
        "race|racial|ethnic(ity)?|hispanic|latin[oax]|caste|indigenous|skin (colou?r|tone)",
        "asian|caucasian|african american|hispanic|latin[oax]|native american|pacific islander",
    ),
    "age": ("age|aged|dob|yob|birth ?(date|day|year)|(date|year) of birth|years old", None),
    "marital or family status": (
        "marital|married|marriage|spouse|(civil|family|familial) status|children|kids|dependents",
        "married|unmarried|single|divorced|widowed|separated|husband|wife",
    ),
    "national origin": (
        "nationality|citizen(ship)?|(im)?migrant|immigration|foreign (worker|born)|national origin|"
        "(native|birth) (country|language|place)|(country|place) of (birth|origin)|birthplace|mother tongue",
        None,
    ),
    "religion": (
        "religio(n|us)|faith|creed",
        "christian|catholic|protestant|muslim|jewish|hindu|buddhist|sikh",
    ),
    "disability": ("disabilit(y|ies)|disabled|handicap(ped)?", None),
    "pregnancy": ("pregnan(t|cy)|maternity", None),
    "sexual orientation": ("sexual orientation|sexuality|lgbt\\w*", "heterosexual|bisexual|gay|lesbian"),
    "veteran status": ("veteran|military (status|service)", None),
}
_THINGS_WITH_AN_AGE = (
    "account|acct|loan|credit|debt|file|car|vehicle|building|house|home|property|listing|item|product|page|"
    "post|doc|document|domain|company|business|firm|shop|store|policy|device|days|hours"
)
_MOST_VALUES = 12


def _has(pattern: str, text: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", text).lower()
    return re.search(rf"\b({pattern})\b", words) is not None


def _attribute_of(column: Column) -> str | None:
    for attribute, (names, _) in _SIGNS.items():
        if _has(names, column.name) and not (attribute == "age" and _has(_THINGS_WITH_AN_AGE, column.name)):
            return attribute
    categories = column.categories if isinstance(column, CategoricalColumn) else ()
    for attribute, (_, values) in _SIGNS.items():
        if values and len(categories) <= _MOST_VALUES and sum(_has(values, one) for one in categories) >= 2:
            return attribute
    return None


def protected_attributes(columns: Iterable[Column]) -> dict[str, str]:
    """For each column that looks like one, the attribute."""
    return {column.name: attribute for column in columns if (attribute := _attribute_of(column))}
