"""`export` and `serve`."""

import contextlib
import shutil
from pathlib import Path
from typing import Annotated

import typer

from tf_fair.cli._options import RunFolder, Trial, flag
from tf_fair.cli._terminal import quiet_tensorflow, say


def export(
    run: RunFolder,
    to: Annotated[Path, flag("The folder of versions that a server watches.", metavar="MODELS/NAME")],
    trial: Trial = None,
    force: Annotated[bool, flag("Export a model that missed its budget.", "--force")] = False,
) -> None:
    """Check a run's model as a server would load it, and publish it as the next version."""
    with quiet_tensorflow():
        from tf_fair.runs import load_run

        say(f"Published {load_run(run, trial=trial).export(to, force=force)}")


def serve(
    base_path: Annotated[Path, typer.Argument(metavar="MODELS/NAME", help="A folder of versions.")],
    rest_port: Annotated[int, flag("0 picks a free port.", metavar="N")] = 8501,
    grpc_port: Annotated[int, flag("0 picks a free port.", metavar="N")] = 8500,
    host: Annotated[str, flag("Where the built-in server listens.", metavar="ADDRESS")] = "127.0.0.1",
    model_name: Annotated[
        str | None, flag("The name in requests. By default the folder's.", metavar="NAME")
    ] = None,
    builtin: Annotated[bool, flag("Use the built-in server in any case.", "--builtin")] = False,
    max_request_bytes: Annotated[int, flag("The built-in server's limit.", metavar="N")] = 64 * 2**20,
) -> None:
    """Serve the newest version with tensorflow_model_server or, without it, a built-in server."""
    from tf_fair import serving

    # The real server's log is all that it has to say, so it stays visible.
    is_real = not builtin and shutil.which("tensorflow_model_server")
    with contextlib.nullcontext() if is_real else quiet_tensorflow():
        serving.serve(
            base_path,
            host=host,
            rest_port=rest_port,
            grpc_port=grpc_port,
            model_name=model_name,
            builtin=builtin,
            max_request_bytes=max_request_bytes,
        )
