"""A small server for local use, which speaks TensorFlow Serving's protocols."""

import asyncio
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import grpc
import tensorflow as tf
from aiohttp import web

from tf_fair.errors import InputError
from tf_fair.serving._grpc_api import add_services
from tf_fair.serving._model_watcher import ModelWatcher
from tf_fair.serving._ports import address, listen
from tf_fair.serving._rest_api import make_application

_WORKERS = 8
_GRACE_SECONDS = 10.0


@contextmanager
def builtin_server(
    base_path: Path,
    name: str,
    *,
    host: str,
    rest_port: int,
    grpc_port: int,
    max_request_bytes: int,
    say: Callable[[str], None],
    poll_seconds: float = 1.0,
) -> Iterator[tuple[int, int]]:
    """Serves from background threads and gives the REST and gRPC ports. Leaving lets requests finish."""
    tf.config.experimental.enable_tensor_float_32_execution(False)  # On a GPU it would round the scores.
    watcher = ModelWatcher(name, base_path, say)
    watcher.refresh()
    if watcher.current is None:
        raise InputError(f"No version in {base_path} can be loaded: {watcher.statuses(name)[0].error}")
    with ExitStack() as stack:
        workers = stack.enter_context(ThreadPoolExecutor(_WORKERS))
        listener = stack.enter_context(listen(host, rest_port, "--rest-port"))
        # gRPC shares a port with whoever has it, unless told not to.
        options = [("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", max_request_bytes)]
        server = grpc.server(workers, options=options)
        add_services(server, watcher, max_request_bytes)
        try:
            grpc_port = server.add_insecure_port(address(listener.getsockname()[0], grpc_port))
        except RuntimeError as error:
            raise InputError(f"Cannot listen on {address(host, grpc_port)}. Change --grpc-port.") from error
        server.start()
        stack.callback(lambda: server.stop(_GRACE_SECONDS).wait())
        stack.enter_context(_running(make_application(watcher, workers, max_request_bytes), listener))
        stop = threading.Event()
        polling = threading.Thread(target=watcher.watch, args=(stop, poll_seconds))
        polling.start()
        stack.callback(polling.join)
        stack.callback(stop.set)
        yield listener.getsockname()[1], grpc_port


@contextmanager
def _running(application: web.Application, listener: socket.socket) -> Iterator[None]:
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=_GRACE_SECONDS)
    try:
        asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
        asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener).start(), loop).result()
        yield
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
