"""The check that stands between an export and its publication."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tf_fair.errors import ExportError
from tf_fair.export._graph_checks import unservable_ops
from tf_fair.export._probes import Arrays, Probe
from tf_fair.serving._layout import loadable_path
from tf_fair.serving.runtime._tensor_protos import fill_tensor

_CLEAN_PROCESS = Path(__file__).with_name("_clean_process.py")
_TIME_LIMIT_SECONDS = 600
# Room for the graph optimiser to reorder float32 sums, as a share of the largest expected value.
_TOLERANCE = 1e-4


def check_ops(folder: Path) -> None:
    if faults := unservable_ops(folder):
        raise refusal("; ".join(faults))


def check_outputs(probes: Sequence[Probe], served: Sequence[Arrays]) -> None:
    """Compares what the clean process gave with what the trained model gives."""
    for probe, outputs in zip(probes, served, strict=True):
        for name, expected in (probe.expected | probe.decided(outputs)).items():
            _compare(f"`{name}` of the signature `{probe.signature}`", outputs[name], expected)


def refusal(reason: str) -> ExportError:
    return ExportError(f"The export was refused and nothing was published: {reason.rstrip('.')}.")


def _compare(what: str, served: np.ndarray, expected: np.ndarray) -> None:
    if served.shape != expected.shape:
        raise refusal(f"{what} has the shape {served.shape}, but the model gives {expected.shape}")
    if expected.dtype == object:
        if (served != expected).any():
            raise refusal(f"{what} is not the text that was exported")
    elif not (np.isfinite(served).all() and np.isfinite(expected).all()):
        raise refusal(f"{what} is not finite for ordinary rows, so training has probably diverged")
    elif (gap := np.abs(served - 1.0 * expected).max(initial=0)) > _TOLERANCE * np.abs(expected).max(
        initial=1.0
    ):
        raise refusal(f"{what} differs by {gap:.3g} from the model's, or depends on the other rows sent")


def find_loader_library() -> Path | None:
    """TensorFlow's C++ library, which the Linux and macOS wheels hold."""
    return next(Path(tf.sysconfig.get_lib()).glob("libtensorflow_cc.*2*"), None)


class CleanProcess(ExitStack):
    """Runs probes as the server would. It starts while the model is saved, and its caller need not wait."""

    def __init__(self) -> None:
        super().__init__()
        self._process = self.enter_context(
            subprocess.Popen(
                [sys.executable, "-P", _CLEAN_PROCESS, find_loader_library() or ""],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                env={**os.environ, "CUDA_VISIBLE_DEVICES": "-1", "TF_CPP_MIN_LOG_LEVEL": "3"},
            )
        )
        self._thread = self.enter_context(ThreadPoolExecutor(1))
        self.callback(self._process.kill)

    def run(self, folder: Path, probes: Sequence[Probe]) -> Future[list[Arrays]]:
        job = {"folder": self.enter_context(loadable_path(folder)), "calls": _calls(folder, probes)}
        return self._thread.submit(self._outputs, json.dumps(job))

    def _outputs(self, job: str) -> list[Arrays]:
        try:
            replies, complaint = self._process.communicate(job, _TIME_LIMIT_SECONDS)
        except subprocess.TimeoutExpired as error:
            raise refusal(f"TensorFlow's loader did not finish in {_TIME_LIMIT_SECONDS} seconds") from error
        if self._process.returncode != 0:
            cause = complaint.strip()[-1500:] or f"exit status {self._process.returncode}"
            raise refusal(f"it fails in TensorFlow's loader, as it would on a server: {cause}")
        return [
            {name: np.array(output["values"]).reshape(output["shape"]) for name, output in outputs.items()}
            for outputs in json.loads(replies.splitlines()[-1])
        ]


def _calls(folder: Path, probes: Sequence[Probe]) -> list[dict[str, Any]]:
    signatures = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0].signature_def
    calls = []
    for probe in probes:
        signature = signatures[probe.signature]
        if set(signature.inputs) != set(probe.inputs):
            raise refusal(f"the signature `{probe.signature}` takes {sorted(signature.inputs)}")
        feeds = {signature.inputs[name].name: _in_hex(values) for name, values in probe.inputs.items()}
        calls.append(
            {"feeds": feeds, "fetches": {name: info.name for name, info in signature.outputs.items()}}
        )
    return calls


def _in_hex(values: np.ndarray) -> str:
    fill_tensor(message := TensorProto(), values, typed=True)
    return message.SerializeToString().hex()
