"""`monitor`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from tf_fair.cli._options import Data, MinGroupShare, Overwrite, People, RunFolder, Spelling, flag, given
from tf_fair.cli._reading import STANDARD_INPUT, name_of, names_in, open_run, report_folder, table_for
from tf_fair.cli._terminal import quiet_tensorflow, say, say_topics

_ALARM = 3


def monitor(
    run: RunFolder,
    data: Data,
    out: Annotated[Path, flag("The folder for report.html and report.json.", metavar="DIR")],
    spelling: Spelling,
    people: People,
    time: Annotated[
        str | None, flag("The column of dates, months or numbers that orders the rows.", metavar="COL")
    ] = None,
    max_drift: Annotated[float, flag("The share of rows that may have moved.", metavar="X")] = 0.1,
    confidence: Annotated[float, flag("Of never raising a false alarm.", metavar="X")] = 0.95,
    min_group_share: MinGroupShare = None,
    overwrite: Overwrite = False,
) -> None:
    """Check new rows against a run for broken limits, worse quality and drift. An alarm exits with 3."""
    from tf_fair import monitoring
    from tf_fair.monitoring._sentences import TOPICS

    folder = report_folder(out, overwrite)
    with quiet_tensorflow():
        opened = open_run(run)
        findings = monitoring.monitor(
            opened,
            table_for(opened, data, spelling, as_text=names_in(people)),
            time=time,
            max_drift=max_drift,
            confidence=confidence,
            source=() if data == STANDARD_INPUT else [data, *_as_flags(spelling)],
            min_group_share=min_group_share,
            **given(people),
        )
    findings.save(folder)
    found = findings.to_dict()
    say(f"{name_of(data)} against {run}: {found['setup']['rows']:,} rows.\n\n{findings.summary[0]}")
    say_topics(TOPICS, found["findings"])
    for one in found["commands"]:
        say(f"{one['purpose']}:")
        say(f"  {one['command']}", wrap=False)
    say("".join(f"\nNote: {note}" for note in findings.notes) + f"\nReport: {out / 'report.html'}")
    if findings.alarm:
        raise typer.Exit(_ALARM)


def _as_flags(spelling: Spelling) -> Iterator[str]:
    for name, values in given(spelling).items():
        for value in values if isinstance(values, list) else [values]:
            yield f"--{name.replace('_', '-')}={value}"
