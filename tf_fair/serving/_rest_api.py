"""TensorFlow Serving's REST calls for status, metadata and predict, on aiohttp."""

import asyncio
import re
from concurrent.futures import Executor
from typing import Any
from urllib.parse import unquote

from aiohttp import web
from grpc import StatusCode

from tf_fair.serving import _json_predict
from tf_fair.serving._model_watcher import ModelWatcher, RequestError, VersionStatus

_PATH = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<call>/metadata|:predict|:classify|:regress)?"
)
_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.OUT_OF_RANGE: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNIMPLEMENTED: 501,
}


def make_application(watcher: ModelWatcher, workers: Executor, max_request_bytes: int) -> web.Application:
    async def handle(request: web.Request) -> web.Response:
        try:
            return await _answer(request, watcher, workers)
        except RequestError as error:
            return web.json_response({"error": str(error)}, status=_HTTP_STATUS.get(error.status, 500))
        except web.HTTPRequestEntityTooLarge:
            message = f"The request is larger than {max_request_bytes} bytes. Send fewer rows at a time."
            return web.json_response({"error": message}, status=413)

    application = web.Application(client_max_size=max_request_bytes)
    application.router.add_route("*", "/v1/{rest:.*}", handle)
    return application


async def _answer(request: web.Request, watcher: ModelWatcher, workers: Executor) -> web.Response:
    path = _PATH.fullmatch(request.rel_url.raw_path)
    call = (path and path["call"]) or ""
    if not path or request.method != ("POST" if call.startswith(":") else "GET"):
        raise RequestError(f"Malformed request: {request.method} {request.rel_url.raw_path}")
    name, label = unquote(path["name"]), path["label"] and unquote(path["label"])
    number = int(path["version"]) if path["version"] else None
    if not call and label is None:
        return web.json_response({"model_version_status": [*map(_status, watcher.statuses(name, number))]})
    version = watcher.find(name, number, label)
    if call == "/metadata":
        spec = {"name": name, "signature_name": "", "version": str(version.number)}
        signatures = {"signature_def": {"signature_def": version.signatures_as_json}}
        return web.json_response({"model_spec": spec, "metadata": signatures})
    if call != ":predict":
        raise RequestError(f"The built-in server has no {call}. Use :predict.", StatusCode.UNIMPLEMENTED)
    body = await request.read()
    reply = await asyncio.get_running_loop().run_in_executor(workers, _json_predict.predict, version, body)
    return web.json_response(text=reply)


def _status(status: VersionStatus) -> dict[str, Any]:
    outcome = {"error_code": "UNKNOWN" if status.error else "OK", "error_message": status.error}
    return {"version": str(status.number), "state": status.state, "status": outcome}
