"""TensorFlow Serving's gRPC calls Predict, GetModelMetadata and GetModelStatus."""

import functools
from collections.abc import Callable
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from tf_fair.serving._model_watcher import LoadedVersion, ModelWatcher, RequestError, check_input_names
from tf_fair.serving.runtime._session import Inputs
from tf_fair.serving.runtime._tensor_protos import fill_tensor, read_input, unpacked_bytes


def add_services(server: grpc.Server, watcher: ModelWatcher, max_request_bytes: int) -> None:
    services = _Services(watcher, max_request_bytes)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(services, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(services, server)


def _reporting_refusals(method: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def handle(self: Any, request: Any, context: grpc.ServicerContext) -> Any:
        try:
            return method(self, request)
        except RequestError as error:
            # A status travels in a header, and clients drop a reply whose headers pass 8 kB.
            context.abort(error.status, str(error)[:1000])

    return handle


class _Services(
    prediction_service_pb2_grpc.PredictionServiceServicer, model_service_pb2_grpc.ModelServiceServicer
):
    """The calls that are not defined here answer UNIMPLEMENTED."""

    def __init__(self, watcher: ModelWatcher, max_request_bytes: int) -> None:
        self._watcher = watcher
        self._max_request_bytes = max_request_bytes

    @_reporting_refusals
    def Predict(self, request: Any) -> Any:
        reply = predict_pb2.PredictResponse()
        version = self._find(request, reply)
        name = reply.model_spec.signature_name = request.model_spec.signature_name or "serving_default"
        signature = version.signature(name, grpc.StatusCode.FAILED_PRECONDITION)
        wanted = list(request.output_filter)
        if len(wanted) != len(set(wanted) & set(signature.outputs)):
            raise RequestError(f"output_filter must name some of {sorted(signature.outputs)}, each once.")
        for key, values in version.run(name, self._read_inputs(request, signature), wanted).items():
            fill_tensor(reply.outputs[key], np.asarray(values), typed=True)
        return reply

    @_reporting_refusals
    def GetModelMetadata(self, request: Any) -> Any:
        if set(request.metadata_field) != {"signature_def"}:
            raise RequestError('metadata_field must be "signature_def".')
        reply = get_model_metadata_pb2.GetModelMetadataResponse()
        signatures = self._find(request, reply).signatures
        reply.metadata["signature_def"].Pack(get_model_metadata_pb2.SignatureDefMap(signature_def=signatures))
        return reply

    @_reporting_refusals
    def GetModelStatus(self, request: Any) -> Any:
        reply = get_model_status_pb2.GetModelStatusResponse()
        for status in self._watcher.statuses(request.model_spec.name, _version_number(request.model_spec)):
            outcome = {"error_code": "UNKNOWN" if status.error else "OK", "error_message": status.error}
            reply.model_version_status.add(version=status.number, state=status.state, status=outcome)
        return reply

    def _find(self, request: Any, reply: Any) -> LoadedVersion:
        """The version that the request asks for, which is also named in the reply."""
        spec = request.model_spec
        label = spec.version_label if spec.HasField("version_label") else None
        version = self._watcher.find(spec.name, _version_number(spec), label)
        reply.model_spec.name = spec.name
        reply.model_spec.version.value = version.number
        return version

    def _read_inputs(self, request: Any, signature: SignatureDef) -> Inputs:
        check_input_names(request.inputs, signature)
        if sum(map(unpacked_bytes, request.inputs.values())) > self._max_request_bytes:
            message = f"The inputs unpack to more than {self._max_request_bytes} bytes. Send fewer rows."
            raise RequestError(message, grpc.StatusCode.RESOURCE_EXHAUSTED)
        inputs = {}
        for name, tensor in request.inputs.items():
            dtype = tf.as_dtype(signature.inputs[name].dtype)
            if tensor.dtype != dtype.as_datatype_enum:
                raise RequestError(f'The input "{name}" must be of type {dtype.name}.')
            try:
                inputs[name] = read_input(tensor)
            except ValueError as error:
                raise RequestError(f'The values of the input "{name}" do not fit its shape.') from error
        return inputs


def _version_number(spec: Any) -> int | None:
    return spec.version.value if spec.HasField("version") else None
