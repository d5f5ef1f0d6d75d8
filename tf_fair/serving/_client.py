"""Calls a served model with DataFrames."""

import time
from typing import Literal, Self
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

from tf_fair.errors import InputError, ServingError
from tf_fair.serving._manifest import Manifest, digest
from tf_fair.serving._rest_transport import RestTransport
from tf_fair.serving._scorer import Scorer, require_signature
from tf_fair.serving._transport import Arrays, Endpoint, NotLoadedError, Transport

# Before each restart of a call. Replicas take up a new version some seconds apart.
_PAUSE_SECONDS = (0, 0.5, 1, 2, 4)


class Client(Scorer):
    """Scores and ranks DataFrames with a model on TensorFlow Serving or the built-in server.

    It learns the columns from the server, so it needs no file. All rows of one call are scored by one
    version: if that version is replaced midway, the call starts again with the new one.

    Args:
        address: `host:port`, or a URL. `https://` uses TLS with either protocol.
        model_name: The model's name on the server.
        protocol: "rest", which does not load TensorFlow, or "grpc", which is faster for many rows.
        timeout: How many seconds to wait for each request.
        chunk_rows: The most rows in one request. It must not exceed the server's `max_batch_size`.
        version: Use this version instead of the newest.
        label: Use the version with this label, such as "canary".

    Raises:
        InputError: A setting is wrong or, in a call, the frame lacks a column.
        ServingError: In a call, the server cannot be reached, is too slow or refuses.

    Example:
        `Client("127.0.0.1:8501", "ranker").rank(applicants).sort_values("rank")`
    """

    def __init__(
        self,
        address: str,
        model_name: str,
        *,
        protocol: Literal["rest", "grpc"] = "rest",
        timeout: float = 30.0,
        chunk_rows: int = 1000,
        version: int | None = None,
        label: str | None = None,
    ) -> None:
        if protocol not in ("rest", "grpc"):
            raise InputError(f'`protocol` must be "rest" or "grpc", but is {protocol!r}.')
        if not (timeout > 0 and chunk_rows >= 1):
            raise InputError(f"`timeout` and `chunk_rows` must be positive: {timeout}, {chunk_rows}.")
        if version is not None and label is not None:
            raise InputError("Give `version` or `label`, not both.")
        self._endpoint = _parse_address(address, model_name, timeout)
        self._chunk_rows, self._version, self._label = chunk_rows, version, label
        self._known: tuple[str, Manifest] | None = None
        self._transport: Transport
        if protocol == "rest":
            self._transport = RestTransport(self._endpoint)
        else:
            from tf_fair.serving._grpc_transport import GrpcTransport  # Loads TensorFlow.

            self._transport = GrpcTransport(self._endpoint)

    def close(self) -> None:
        """Closes the connection. A `with` block does this too."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _fetch(self, frame: pd.DataFrame, signature: str) -> tuple[Arrays, Manifest]:
        pauses = iter(_PAUSE_SECONDS)
        while True:
            version, signatures = self._transport.resolve(self._version, self._label)
            if "schema" not in signatures:
                raise ServingError(f'The model "{self._endpoint.model_name}" was not published by tf-fair.')
            require_signature(signature, signatures)
            try:
                manifest = self._manifest(version)
                inputs, outputs = manifest.inputs(frame), manifest.outputs(signature)
                return self._predict(version, signature, inputs, outputs), manifest
            except NotLoadedError:
                if (pause := next(pauses, None)) is None:
                    raise
                time.sleep(pause)

    def _manifest(self, version: int) -> Manifest:
        # Asked on every call, since a restarted server may have another model under the same number.
        known = self._known
        request = {"known_digest": np.array([known[0] if known else ""], object)}
        (text,) = self._transport.predict(version, "schema", request, ["schema"])["schema"]
        if text or known is None:
            known = self._known = digest(text), Manifest.from_json(text)
        return known[1]

    def _predict(self, version: int, signature: str, inputs: Arrays, outputs: list[str]) -> Arrays:
        rows = len(next(iter(inputs.values())))
        if rows == 0:
            # An empty JSON reply would not show the output's width, so a blank row is sent and dropped.
            inputs = {
                name: np.full((1, *values.shape[1:]), "" if values.dtype == object else 0, values.dtype)
                for name, values in inputs.items()
            }
        parts = []
        for start in range(0, max(rows, 1), self._chunk_rows):
            chunk = {name: values[start : start + self._chunk_rows] for name, values in inputs.items()}
            parts.append(self._transport.predict(version, signature, chunk, outputs))
        return {name: np.concatenate([part[name] for part in parts])[:rows] for name in outputs}


def _parse_address(address: str, model_name: str, timeout: float) -> Endpoint:
    advice = f'`address` must look like "127.0.0.1:8501" or "https://models.example.org", but is {address!r}.'
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        port = url.port or {"http": 80, "https": 443}.get(url.scheme)
    except ValueError as error:
        raise InputError(advice) from error
    if not url.hostname or not port or url.scheme not in ("", "http", "https") or url.username:
        raise InputError(advice)
    # `serve` prints the model's whole URL, and people paste it.
    prefix = url.path.partition("/v1/models")[0].rstrip("/")
    return Endpoint(url.hostname, port, url.scheme == "https", prefix, model_name, timeout)
