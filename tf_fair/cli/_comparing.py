"""`compare`."""

from pathlib import Path
from typing import Annotated

import typer

from tf_fair.cli._options import Data, MinGroupShare, Overwrite, People, Seed, Spelling, flag, given
from tf_fair.cli._reading import name_of, names_in, open_run, report_folder, table_for
from tf_fair.cli._terminal import quiet_tensorflow, say, say_topics
from tf_fair.report._comparison import COMPARISON_FILES
from tf_fair.report._comparison_sentences import TOPICS, headline


def compare(
    *,
    run_a: Annotated[
        Path, typer.Argument(metavar="RUN_A", help="The run to compare with, such as the live one.")
    ],
    run_b: Annotated[Path, typer.Argument(metavar="RUN_B", help="The run that may replace it.")],
    data: Data,
    out: Annotated[Path, flag("The folder for comparison.html and comparison.json.", metavar="DIR")],
    overwrite: Overwrite = False,
    top_share: Annotated[
        float | None, flag("Both select this share of each list, and not by their own cuts.", metavar="X")
    ] = None,
    top_k: Annotated[int | None, flag("Both select the first N of each list.", metavar="N")] = None,
    resamples: Annotated[int, flag("Bootstrap resamples for each interval.", metavar="N")] = 200,
    seed: Seed = 0,
    spelling: Spelling,
    people: People,
    min_group_share: MinGroupShare = None,
) -> None:
    """Compare two runs on the same rows: which keeps the limits, at what cost, and who is worse off."""
    folder = report_folder(out, overwrite, COMPARISON_FILES)
    with quiet_tensorflow():
        first, second = open_run(run_a), open_run(run_b)
        from tf_fair.runs import compare
        from tf_fair.runs._comparing import text_columns

        frame = table_for(first, data, spelling, as_text=[*text_columns(second), *names_in(people)])
        found = compare(
            first,
            second,
            frame,
            top_share=top_share,
            top_k=top_k,
            resamples=resamples,
            seed=seed,
            name=name_of(data),
            min_group_share=min_group_share,
            **given(people),
        )
    found.save(folder)
    told = found.to_dict()
    say(f"A is {run_a}, and B is {run_b}, on {name_of(data)}, {told['setup']['date']}.")
    if opening := headline(told):
        say(f"\n{opening[1]}")
    say_topics(TOPICS, told["findings"])
    for warning in told["warnings"]:
        say(f"Note: {warning}", stderr=True)
    say(f"\nReport: {out / COMPARISON_FILES[0]}")
