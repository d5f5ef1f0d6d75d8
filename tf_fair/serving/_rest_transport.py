"""The client's REST calls. No TensorFlow."""

import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import numpy as np
import requests

from tf_fair.serving._ports import is_loopback
from tf_fair.serving._transport import Arrays, Endpoint


class RestTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        scheme = "https" if endpoint.tls else "http"
        self._url = f"{scheme}://{endpoint}{endpoint.prefix}/v1/models/{quote(endpoint.model_name, safe='')}"
        self._session = requests.Session()
        # Rows meant for this machine must not go to a proxy that the environment names.
        self._session.trust_env = not is_loopback(endpoint.host)

    def resolve(self, version: int | None, label: str | None) -> tuple[int, set[str]]:
        if label is not None:
            which = f"/labels/{quote(label, safe='')}"
        else:
            which = "" if version is None else f"/versions/{version}"
        reply = self._send("GET", f"{which}/metadata", None, expect="metadata")
        return int(reply["model_spec"]["version"]), set(reply["metadata"]["signature_def"]["signature_def"])

    def predict(self, version: int, signature: str, inputs: Arrays, outputs: Sequence[str]) -> Arrays:
        columns = {name: values.tolist() for name, values in inputs.items()}
        # Missing numbers travel as the bare token NaN, which the `json=` of requests would refuse.
        body = json.dumps({"signature_name": signature, "inputs": columns}).encode()
        reply = self._send("POST", f"/versions/{version}:predict", body, expect="outputs")["outputs"]
        arrays = {name: np.array(reply[name] if isinstance(reply, dict) else reply) for name in outputs}
        return {
            name: one if one.dtype.kind in "Ub" else one.astype(np.float32) for name, one in arrays.items()
        }

    def close(self) -> None:
        self._session.close()

    def _send(self, method: str, path: str, body: bytes | None, *, expect: str) -> dict[str, Any]:
        endpoint = self._endpoint
        try:
            response = self._session.request(
                method,
                self._url + path,
                data=body,
                headers={"Content-Type": "application/json"},
                timeout=endpoint.timeout,
                allow_redirects=False,
            )
        except requests.Timeout as error:
            raise endpoint.timed_out() from error
        except requests.RequestException as error:
            raise endpoint.unreachable("REST", type(error).__name__) from error
        try:
            reply = dict(response.json())
        except (TypeError, ValueError):
            reply = {}
        if "error" in reply:
            raise endpoint.refused(reply["error"], not_loaded=response.status_code == 404)
        if expect not in reply:
            raise endpoint.unreachable("REST", f"HTTP {response.status_code}, but not from a model server")
        return reply
