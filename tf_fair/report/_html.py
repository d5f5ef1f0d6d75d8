"""Self-contained HTML pages in one style. They have no scripts and fetch nothing, and values are escaped."""

import re
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from tf_fair.report._words import beside, capitalized, chance, counted, metric_words, number

if TYPE_CHECKING:
    import jinja2

# Values are escaped before this looks at a page, so only the templates' own sections match.
_SECTION = re.compile(r'<section id="([\w-]+)"[^>]*>\s*<h2>([^<]*)</h2>')


def render_html(package: str, template: str, values: Mapping[str, Any]) -> str:
    """Fills in a template from `package`'s folder `templates`, which may extend `base.html.jinja`."""
    return _environment(package).get_template(template).render(values)


@cache
def _environment(package: str) -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, "tf_fair.report")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=number,
        percent=lambda value: "undefined" if value is None else f"{value:.1%}",
        count=counted,
        chance=chance,
        beside=beside,
        metric_title=lambda key: capitalized(metric_words(key).title),
        metric_meaning=lambda key: metric_words(key).meaning,
        capitalized=capitalized,
        plain=_plain,
        sections=_SECTION.findall,
    )
    return environment


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, list):
        return ", ".join(map(_plain, value)) or "none"
    return "none" if value is None or value == {} else str(value)
