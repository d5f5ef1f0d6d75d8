"""Serves a folder of versions with TensorFlow Serving, or with the built-in server in its absence."""

import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType
from urllib.parse import quote

from tf_fair.errors import InputError, ServingError
from tf_fair.serving._layout import as_base_path, loadable_path, require_versions
from tf_fair.serving._ports import address, is_loopback, listen

_BINARY = "tensorflow_model_server"


def serve(
    base_path: str | Path,
    *,
    host: str = "127.0.0.1",
    rest_port: int = 8501,
    grpc_port: int = 8500,
    model_name: str | None = None,
    builtin: bool = False,
    max_request_bytes: int = 64 * 2**20,
) -> None:
    """Serves the newest version, and each later one as it appears, until Ctrl-C or SIGTERM.

    It runs `tensorflow_model_server` if that is installed, and a built-in server for local use otherwise.
    It prints which, and the addresses. Neither server authenticates its callers.

    Args:
        base_path: The folder of versions that `tf_fair.export.publish` wrote to.
        host: Where the built-in server listens. `tensorflow_model_server` has no such setting: it
            listens on every interface, and a warning says so.
        rest_port: The port for REST; 0 picks a free one.
        grpc_port: The port for gRPC; 0 picks a free one.
        model_name: The name that requests use. By default, the name of the folder.
        builtin: Use the built-in server even if `tensorflow_model_server` is installed.
        max_request_bytes: The largest request that the built-in server accepts.

    Raises:
        InputError: The folder holds no working version, or a port cannot be used.
        ServingError: `tensorflow_model_server` ended with an error.
    """
    base_path = as_base_path(base_path)
    require_versions(base_path)
    name = model_name or base_path.name
    if not host:
        raise InputError("--host is empty. Use 127.0.0.1 for this machine, or 0.0.0.0 for every interface.")
    if not 0 < max_request_bytes < 2**31:
        raise InputError(f"--max-request-bytes must be between 1 and {2**31 - 1}: {max_request_bytes}.")
    if rest_port == grpc_port != 0:
        raise InputError(f"--rest-port and --grpc-port must differ, but both are {rest_port}.")
    # Tried before TensorFlow loads, so that a port in use is refused at once.
    with listen(host, rest_port, "--rest-port") as rest, listen(host, grpc_port, "--grpc-port") as rpc:
        free_ports = rest.getsockname()[1], rpc.getsockname()[1]

    if not builtin and (binary := shutil.which(_BINARY)):
        _say(f"Starting {binary}.")
        _say("Warning: it listens on every interface, without authentication. --builtin keeps to --host.")
        _announce(name, host, *free_ports)
        with loadable_path(base_path) as path:
            _run_binary(binary, path, name, *free_ports)
        return

    from tf_fair.serving._builtin_server import builtin_server  # Loads TensorFlow.

    _say(
        ("" if builtin else f"{_BINARY} is not installed. ") + "Starting the built-in server, for local use."
    )
    if not is_loopback(host):
        _say(f"Warning: anyone who can reach {host} can call the model; there is no authentication.")
    server = builtin_server(
        base_path,
        name,
        host=host,
        rest_port=rest_port,
        grpc_port=grpc_port,
        max_request_bytes=max_request_bytes,
        say=_say,
    )
    with _until_stopped(), server as ports:
        _announce(name, host, *ports)
        while True:
            time.sleep(1)  # Short, as a signal that another thread receives does not wake this one.


def _run_binary(binary: str, base_path: str, name: str, rest_port: int, grpc_port: int) -> None:
    flags = {"model_name": name, "model_base_path": base_path, "rest_api_port": rest_port, "port": grpc_port}
    command = [binary, *(f"--{flag}={value}" for flag, value in flags.items())]
    # On a GPU, TF32 would round scores away from the audited ones.
    environment = {"NVIDIA_TF32_OVERRIDE": "0", **os.environ}
    # A signal is only noted: an exception inside `Popen` would leave the server running.
    received: list[int] = []
    with (
        _until_stopped(lambda number, _: received.append(number)),
        subprocess.Popen(command, env=environment) as process,
    ):
        try:
            while process.poll() is None and not received:
                time.sleep(0.1)
            if process.returncode and not received:
                raise ServingError(f"{_BINARY} ended with status {process.returncode}. Its log is above.")
        finally:
            process.terminate()
            process.wait()


@contextmanager
def _until_stopped(
    handler: Callable[[int, FrameType | None], object] = signal.default_int_handler,
) -> Iterator[None]:
    """Hands Ctrl-C and SIGTERM to `handler`. By default they leave the block in good order."""
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _announce(name: str, host: str, rest_port: int, grpc_port: int) -> None:
    _say(f"REST: http://{address(host, rest_port)}/v1/models/{quote(name, safe='')}")
    _say(f"gRPC: {address(host, grpc_port)}")


def _say(message: str) -> None:
    print(message, flush=True)
