"""`monitor`."""

from pathlib import Path
from typing import Annotated

import typer

from tf_fair.cli._options import Data, Overwrite, RunFolder, Spelling, flag
from tf_fair.cli._terminal import quiet_tensorflow, say

_ALARM = 3


def monitor(
    run: RunFolder,
    data: Data,
    out: Annotated[Path, flag("The folder for report.html and report.json.", metavar="DIR")],
    spelling: Spelling,
    time: Annotated[str | None, flag("The column that orders the rows in time.", metavar="COL")] = None,
    max_drift: Annotated[float, flag("The share of rows that may have moved.", metavar="X")] = 0.1,
    confidence: Annotated[float, flag("Of never raising a false alarm.", metavar="X")] = 0.95,
    overwrite: Overwrite = False,
) -> None:
    """Check new rows against a run for drift and broken limits. An alarm exits with 3."""
    from tf_fair import monitoring
    from tf_fair.cli._reading import open_run, report_folder, table_for

    folder = report_folder(out, overwrite)
    with quiet_tensorflow():
        opened = open_run(run)
        log = table_for(opened, data, spelling)
        findings = monitoring.monitor(opened, log, time=time, max_drift=max_drift, confidence=confidence)
    findings.save(folder)
    say(f"{findings}\nReport: {out / 'report.html'}")
    if findings.alarm:
        raise typer.Exit(_ALARM)
