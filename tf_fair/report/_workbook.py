"""The impact tables as a workbook, laid out as New York City's Local Law 144 has them."""

import io
from collections.abc import Iterable, Iterator, Sequence

from tf_fair.report._headline import Data, chosen_cuts, median_cut

Row = Sequence[object]

_TESTS = {
    "z_score": "Z score",
    "fisher_p": "Fisher's exact p",
    "shortfall": "Shortfall to the pooled rate",
    "shortfall_to_reference": "Shortfall to the highest rate",
}
_POOLED = {
    "impact_ratio": "Impact ratio",
    "odds_ratio": "Odds ratio",
    "p": "p",
    "breslow_day_p": "Breslow-Day p",
}
_FORMATS = ("General", "#,##0", "General", "0.0%", "0.000", "0.000", "0.00000", "0.0##", "0.0##", "General")
_FIRST_WIDTH, _WIDTH = 44, 14


class _Heading(tuple[object, ...]):
    """A row in bold."""


def render_workbook(data: Data) -> bytes:
    """A sheet of selection rates, one of scoring rates, and one on the audit. No cell is a formula."""
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font

    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in _sheets(data):
        sheet = workbook.create_sheet(title)
        for line, row in enumerate(rows, 1):
            for place, (value, shown_as) in enumerate(zip(row, _FORMATS, strict=False), 1):
                cell = sheet.cell(line, place)
                if isinstance(value, str):
                    cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", value).encode(errors="replace").decode()
                    cell.data_type, cell.quotePrefix = "s", True
                else:
                    cell.value, cell.number_format = value, shown_as
                cell.font = Font(bold=isinstance(row, _Heading))
                cell.alignment = Alignment(vertical="top", wrap_text=len(row) > 1)
        for letter in "ABCDEFGHIJ":
            sheet.column_dimensions[letter].width = _FIRST_WIDTH if letter == "A" else _WIDTH
    workbook["About"].column_dimensions["B"].width = 100
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _sheets(data: Data) -> Iterator[tuple[str, Iterable[Row]]]:
    cuts, is_adverse = chosen_cuts(data), data["setup"]["high_is_bad"]
    if not cuts and data["impact"][0]["groups"][0]["selection"]:
        cuts = [{**median_cut(data, "selection"), "rule": data["setup"]["decision_rule"]}]
    if cuts:
        fate, count = (
            ("get the adverse decision; the others are spared", "spared")
            if is_adverse
            else ("are selected", "selected")
        )
        yield (
            "Selection rates",
            [
                row
                for cut in cuts
                for row in _tables(
                    data, cut, f"Rows with {cut['rule']} {fate}.", f"Number {count}", "Selection rate"
                )
            ],
        )
    side = "below" if is_adverse else "above"
    rule = f"The scoring rate is the share {side} the median score."
    if not data["setup"]["scores_are_decisions"]:
        yield (
            "Scoring rates",
            _tables(data, median_cut(data), rule, f"Number {side} the median", "Scoring rate"),
        )
    if data["strata"]:
        yield "Strata", _strata(data, data["strata"])
    yield "About", _about(data)


def _tables(data: Data, cut: Data, rule: str, count_title: str, rate_title: str) -> Iterator[Row]:
    yield [rule]
    if data["estimates"]:
        yield [
            "Groups are estimated. These rates are the weighted estimate, and a gap can be wider: see About."
        ]
    for table, impact in zip(cut["scores"]["tables"], data["impact"], strict=True):
        yield from _table(data, table["title"], table["groups"], count_title, rate_title)
        yield ["Number in an unknown category", impact["unknown_rows"]]
    yield []


def _table(data: Data, title: str, groups: list[Data], count_title: str, rate_title: str) -> Iterator[Row]:
    yield []
    yield _Heading(
        [title, "Number of applicants", count_title, rate_title, "Impact ratio", *_TESTS.values(), "Note"]
    )
    for row in groups:
        count = None if data["setup"]["weight"] else round(row["count"], 2)
        figures = [row["rate"]["value"], row["impact_ratio"]["value"], *(row.get(key) for key in _TESTS)]
        yield [row["name"], row["rows"], count, *figures, _note(row)]


def _strata(data: Data, strata: Data) -> Iterator[Row]:
    yield [f"People are compared within each {strata['column']}. The worst comes first."]
    yield []
    yield _Heading(["Pooled (Mantel-Haenszel)", None, "Against", None, *_POOLED.values()])
    for row in strata["pooled"]:
        yield [row["name"], None, row["reference"], None, *(row[key] for key in _POOLED)]
    count_title = f"Number {'spared' if data['setup']['high_is_bad'] else 'selected'}"
    for stratum in strata["strata"]:
        for table in stratum["tables"]:
            title = f"{stratum['name']}, by {table['title']}"
            yield from _table(data, title, table["groups"], count_title, "Selection rate")
    if strata["more"]:
        yield ["Further strata, with better ratios", strata["more"]]


def _note(row: Data) -> str | None:
    notes = {
        "is_reference": "highest",
        "is_exempt": "under the least share, so not held to the limit",
        "too_small": "too few to judge",
        "under_four_fifths": "under four fifths",
    }
    return ", ".join(note for key, note in notes.items() if row.get(key)) or None


def _about(data: Data) -> Iterator[Row]:
    setup, card = data["setup"], data["model_card"] or {}
    facts = {
        "Date": card.get("date"),
        "Data": card.get("data"),
        "Rows": f"{setup['rows']:,}",
        "Scores": setup["score"],
        "Rates are weighted by": setup["weight"],
        "Why there is no Z score, p or shortfall": setup["untested"],
        "Fingerprint of the data": setup["fingerprint"],
        "Made by": f"tf-fair {setup['tf_fair_version']}",
        "Standing": "Evidence for a person's judgement: no independent audit, and no legal finding.",
    }
    yield from ([title, str(value)] for title, value in facts.items() if value is not None)
    findings = [line for topic, lines in data["findings"].items() if topic != "details" for line in lines]
    yield from (["Finding", line] for line in findings)
    yield from (["Warning", line] for line in data["warnings"] if line not in findings)
