"""`export`, `serve` and `rollback`."""

import contextlib
import shutil
from pathlib import Path
from typing import Annotated

import typer

from tf_fair.cli._options import RunFolder, Trial, flag
from tf_fair.cli._terminal import quiet_tensorflow, say
from tf_fair.serving._rollback import original_of

BasePath = Annotated[Path, typer.Argument(metavar="MODELS/NAME", help="A folder of versions.")]


def export(
    run: RunFolder,
    to: Annotated[Path, flag("The folder of versions that a server watches.", metavar="MODELS/NAME")],
    trial: Trial = None,
    force: Annotated[bool, flag("Export a model that missed its budget.", "--force")] = False,
    min_share: Annotated[
        list[str] | None,
        flag(
            "Add the signature `rerank`, which reads the group and holds this share. Repeatable.",
            metavar="GROUP=X",
        ),
    ] = None,
) -> None:
    """Check a run's model as a server would load it, and publish it as the next version."""
    from tf_fair.cli._reading import open_run
    from tf_fair.cli._recipe import group_shares
    from tf_fair.serving._manifest import read_manifest

    shares = group_shares(min_share)
    with quiet_tensorflow():
        version = open_run(run, trial).export(to, force=force, min_shares=shares)
    say(f"Published {version}")
    if notice := read_manifest(version).group_notice:
        say(notice)


def rollback(
    base_path: BasePath,
    to: Annotated[int | None, flag("By default the version before the present one.", metavar="N")] = None,
) -> None:
    """Put an earlier version back in service, as a copy under the next number. Nothing is deleted."""
    from tf_fair import serving

    with quiet_tensorflow():
        version = serving.rollback(base_path, to=to)
    say(
        f"Published {version}, a copy of version {original_of(version)}. A server that follows the "
        "newest version takes it up by itself; one whose config lists versions must be given this number."
    )


def serve(
    base_path: BasePath,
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
