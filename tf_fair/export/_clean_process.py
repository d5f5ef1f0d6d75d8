"""Runs calls on a SavedModel as TensorFlow Serving would. A script: it must never import tf_fair.

It reads `{"folder", "calls": [{"feeds": {tensor: TensorProto in hex}, "fetches": {name:
tensor}}]}` from standard input, and prints `[{name: {"shape", "values"}}]`. Given a library's path it
calls TensorFlow's C API and imports nothing, so no Python object can stand in for what the export lacks.
"""

import ctypes
import json
import math
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_bool, c_char_p, c_double, c_float, c_int, c_int32, c_int64, c_size_t, c_void_p
from typing import Any

_NUMBER_TYPES: dict[int, Any] = {1: c_float, 2: c_double, 3: c_int32, 9: c_int64, 10: c_bool}
_STRING_CELL_BYTES = 24
# The server's default. The symbol is private, so the gate also looks for XLA in the graph itself.
_DISABLE_XLA = "_ZN10tensorflow21DisableXlaCompilationEv"


class _Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


class _NativeSession:
    """The process is short-lived, so nothing is freed."""

    def __init__(self, library: ctypes.CDLL, folder: str) -> None:
        self._library = library
        if hasattr(self._library, _DISABLE_XLA):
            self._call(_DISABLE_XLA)
        self._graph = self._call("TF_NewGraph")
        options, tags = self._call("TF_NewSessionOptions"), (c_char_p * 1)(b"serve")
        self._session = self._checked(
            "TF_LoadSessionFromSavedModel", options, None, os.fsencode(folder), tags, 1, self._graph, None
        )

    def run(self, feeds: dict[str, bytes], fetches: list[str]) -> list[dict[str, Any]]:
        values = (c_void_p * len(feeds))(*map(self._parse_tensor, feeds.values()))
        results = (c_void_p * len(fetches))()
        inputs = (self._find(list(feeds)), values, len(feeds))
        outputs = (self._find(fetches), results, len(fetches))
        self._checked("TF_SessionRun", self._session, None, *inputs, *outputs, None, 0, None)
        return [self._read_tensor(c_void_p(result)) for result in results]

    def _call(self, name: str, *arguments: Any, returns: Any = c_void_p) -> Any:
        function = getattr(self._library, name)
        function.restype = returns
        result = function(*arguments)
        return c_void_p(result) if returns is c_void_p else result

    def _checked(self, name: str, *arguments: Any) -> Any:
        status = self._call("TF_NewStatus")
        result = self._call(name, *arguments, status)
        if self._call("TF_GetCode", status, returns=c_int):
            sys.exit(self._call("TF_Message", status, returns=c_char_p).decode(errors="replace"))
        return result

    def _find(self, tensor_names: list[str]) -> Any:
        outputs = (_Output * len(tensor_names))()
        for output, tensor_name in zip(outputs, tensor_names, strict=True):
            node, _, index = tensor_name.rpartition(":")
            output.operation = self._call("TF_GraphOperationByName", self._graph, node.encode())
            output.index = int(index)
        return outputs

    def _parse_tensor(self, message: bytes) -> c_void_p:
        buffer = self._call("TF_NewBufferFromString", message, c_size_t(len(message)))
        tensor = self._call("TF_AllocateTensor", 1, (c_int64 * 1)(0), 1, c_size_t(0))
        self._checked("TF_TensorFromProto", buffer, tensor)
        return tensor

    def _read_tensor(self, tensor: c_void_p) -> dict[str, Any]:
        axes = range(self._call("TF_NumDims", tensor, returns=c_int))
        shape = [self._call("TF_Dim", tensor, axis, returns=c_int64) for axis in axes]
        address, size = self._call("TF_TensorData", tensor).value or 0, math.prod(shape)
        number_type = _NUMBER_TYPES.get(self._call("TF_TensorType", tensor, returns=c_int))
        if number_type:
            return {"shape": shape, "values": list((number_type * size).from_address(address))}
        cells = [c_void_p(address + _STRING_CELL_BYTES * index) for index in range(size)]
        return {"shape": shape, "values": [self._read_string(cell) for cell in cells]}

    def _read_string(self, cell: c_void_p) -> str:
        length = self._call("TF_StringGetSize", cell, returns=c_size_t)
        return ctypes.string_at(self._call("TF_StringGetDataPointer", cell), length).decode()


class _PortableSession:
    """For wheels without the C++ library. It finds the same faults, except a need for XLA."""

    def __init__(self, folder: str) -> None:
        import tensorflow as tf

        self._tf = tf
        self._session = tf.compat.v1.Session(graph=tf.Graph())
        tf.compat.v1.saved_model.load(self._session, ["serve"], folder)

    def run(self, feeds: dict[str, bytes], fetches: list[str]) -> list[dict[str, Any]]:
        from tensorflow.core.framework.tensor_pb2 import TensorProto

        arrays = {name: self._tf.make_ndarray(TensorProto.FromString(data)) for name, data in feeds.items()}
        results = self._session.run(fetches, arrays)
        return [{"shape": result.shape, "values": result.ravel().tolist()} for result in results]


def main() -> None:
    library = ctypes.CDLL(sys.argv[1]) if sys.argv[1] else None
    job = json.load(sys.stdin)
    session = _NativeSession(library, job["folder"]) if library else _PortableSession(job["folder"])

    def reply(call: dict[str, Any]) -> dict[str, Any]:
        feeds = {name: bytes.fromhex(message) for name, message in call["feeds"].items()}
        results = session.run(feeds, list(call["fetches"].values()))
        return dict(zip(call["fetches"], results, strict=True))

    with ThreadPoolExecutor(2) as threads:  # Each signature's first call spends a while on its graph.
        replies = list(threads.map(reply, job["calls"]))
    print(json.dumps(replies, default=bytes.decode), flush=True)
    os._exit(0)  # Unloading TensorFlow takes a while, and nothing needs it.


if __name__ == "__main__":
    main()
