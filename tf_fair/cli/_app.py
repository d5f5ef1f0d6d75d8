"""The commands, and what an error turns into."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from tf_fair._version import __version__
from tf_fair.cli import _alternatives, _applying, _auditing, _comparing, _deploying, _monitoring, _training
from tf_fair.cli._options import Command, command
from tf_fair.cli._terminal import complain, showing_notices
from tf_fair.errors import DivergedError, ExportError, InputError, ServingError, UndefinedMetricError

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)

for _function in (
    *(_training.train, _training.tune, _training.adjust, _alternatives.alternatives),
    *(_applying.score, _applying.transform, _applying.explain),
    *(
        _auditing.audit,
        _comparing.compare,
        _deploying.export,
        _deploying.serve,
        _deploying.rollback,
        _monitoring.monitor,
    ),
):
    app.command(cls=Command)(command(_function))


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"tf-fair {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Fair ranking and classification: meet a fairness budget, show the evidence, serve the model.

    Start with `tf-fair tune adult --out runs/adult`.

    Exit status: 0 done, 1 failed, 2 bad input or a path that cannot be written, 3 done but the
    fairness budget was missed or not proven, or no alternative is viable.
    Set TF_FAIR_VERBOSE=1 to see TensorFlow's own messages.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    if arguments is None:
        # The process is ours. TensorFlow makes a million lasting objects, and scanning them takes seconds.
        gc.set_threshold(200_000, 20, 100)
        atexit.register(gc.freeze)
        if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a letter of a group's name.
            sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with showing_notices():
            app(arguments, prog_name="tf-fair")
    except SystemExit as stop:
        return int(stop.code or 0)
    except (InputError, UndefinedMetricError) as error:
        complain(str(error))
        return 2
    except OSError as error:
        complain(f"Cannot use {error.filename}: {error.strerror}." if error.filename else str(error))
        return 2
    except (DivergedError, ExportError, ServingError) as error:
        complain(str(error))
        return 1
    return 0
