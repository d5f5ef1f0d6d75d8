"""Keeps the newest working version of a model loaded for the built-in server."""

import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tf_fair.serving._layout import WARMUP_FILE, list_versions
from tf_fair.serving.runtime._session import Inputs, SignatureSession
from tf_fair.serving.runtime._tensor_protos import read_input

_STATUS_BY_NUMBER = {status.value[0]: status for status in StatusCode}


class RequestError(Exception):
    """A refusal, with the status that TensorFlow Serving gives it."""

    def __init__(self, message: str, status: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.status = status


class LoadedVersion:
    """A version that has loaded and answered its warm-up requests."""

    def __init__(self, number: int, folder: Path) -> None:
        self.number = number
        self._session = SignatureSession(folder)
        self.signatures = self._session.signatures
        self.signatures_as_json = {
            name: {"inputs": {}, **MessageToDict(signature, preserving_proto_field_name=True)}
            for name, signature in self.signatures.items()
        }
        if (folder / WARMUP_FILE).exists():
            for record in tf.data.TFRecordDataset(str(folder / WARMUP_FILE)).as_numpy_iterator():
                request = PredictionLog.FromString(record).predict_log.request
                inputs = {name: read_input(tensor) for name, tensor in request.inputs.items()}
                self.run(request.model_spec.signature_name or "serving_default", inputs)

    def signature(self, name: str, status: StatusCode = StatusCode.INVALID_ARGUMENT) -> SignatureDef:
        known = sorted(key for key in self.signatures if not key.startswith("__"))
        if name not in known:
            raise RequestError(f'Signature "{name}" not found. The model has: {", ".join(known)}.', status)
        return self.signatures[name]

    def run(self, signature: str, inputs: Inputs, outputs: Sequence[str] = ()) -> dict[str, np.ndarray]:
        try:
            return self._session.run(signature, inputs, outputs)
        except ValueError as error:  # The session compares shapes with the signature before it runs.
            raise RequestError(f"Wrong shape: {error}") from error
        except tf.errors.OpError as error:
            raise RequestError(error.message.strip(), _STATUS_BY_NUMBER[error.error_code]) from error


def check_input_names(given: Collection[str], signature: SignatureDef) -> None:
    missing, extra = set(signature.inputs) - set(given), set(given) - set(signature.inputs)
    if missing or extra:
        raise RequestError(f"Wrong input names. Missing: {sorted(missing)}. Unknown: {sorted(extra)}.")


@dataclass(frozen=True)
class VersionStatus:
    number: int
    state: str
    error: str = ""


class ModelWatcher:
    """Requests hold on to the version that they started with, so a swap never interrupts one."""

    def __init__(self, name: str, base_path: Path, say: Callable[[str], None]) -> None:
        self.name = name
        self.current: LoadedVersion | None = None
        self._base_path = base_path
        self._say = say
        self._ended: dict[int, str] = {}  # Each version that is out of service, and its error if any.
        self._failed_contents: dict[int, object] = {}

    def watch(self, stop: threading.Event, interval: float) -> None:
        while not stop.wait(interval):
            try:
                self.refresh()
            except OSError as error:
                self._say(f"Could not read {self._base_path}: {error}")

    def refresh(self) -> None:
        """Moves to the highest version that works, which is a lower one if the present one is gone."""
        for number, folder in reversed(list_versions(self._base_path).items()):
            if (self.current and self.current.number == number) or self._try_loading(number, folder):
                return

    def _try_loading(self, number: int, folder: Path) -> bool:
        # A version that is still being copied gets another try whenever its files change.
        contents = {file: (file.stat().st_size, file.stat().st_ctime_ns) for file in folder.rglob("*")}
        if self._failed_contents.get(number) == contents:
            return False
        try:
            loaded = LoadedVersion(number, folder)
        except Exception as error:  # Whatever is wrong with it, the version in service must stay.
            self._failed_contents[number] = contents
            self._ended[number] = str(error).strip() or repr(error)
            self._say(f"Version {number} is broken and was skipped: {self._ended[number].splitlines()[0]}")
            return False
        previous, self.current = self.current, loaded
        if previous:
            self._ended[previous.number] = ""
        self._say(f"Version {number} of {self.name} is loaded.")
        return True

    def find(self, name: str, version: int | None = None, label: str | None = None) -> LoadedVersion:
        current = self.current
        self._check_name(name)
        if label is not None:
            raise RequestError(f'Unrecognized version label "{label}": the built-in server has no labels.')
        if current is None or version not in (None, current.number):
            raise RequestError(f"Version {version} of {name} is not loaded.", StatusCode.NOT_FOUND)
        return current

    def statuses(self, name: str, version: int | None = None) -> list[VersionStatus]:
        self._check_name(name)
        known = {number: VersionStatus(number, "END", error) for number, error in self._ended.copy().items()}
        if current := self.current:
            known[current.number] = VersionStatus(current.number, "AVAILABLE")
        if version is not None and version not in known:
            raise RequestError(f"Version {version} of {name} is not known.", StatusCode.NOT_FOUND)
        return [known[number] for number in sorted(known, reverse=True) if version in (None, number)]

    def _check_name(self, name: str) -> None:
        if not name:
            raise RequestError("The request names no model.")
        if name != self.name:
            message = f'Model "{name}" not found. This server has "{self.name}".'
            raise RequestError(message, StatusCode.NOT_FOUND)
