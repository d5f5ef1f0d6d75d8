"""The client's gRPC calls. The official messages import TensorFlow."""

from collections.abc import Sequence
from typing import Any

import grpc
from tensorflow_serving.apis import get_model_metadata_pb2, predict_pb2, prediction_service_pb2_grpc

from tf_fair.serving._ports import is_loopback
from tf_fair.serving._transport import Arrays, Endpoint
from tf_fair.serving.runtime._tensor_protos import fill_tensor, read_tensor


class GrpcTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        options = [
            ("grpc.max_receive_message_length", -1),
            ("grpc.lb_policy_name", "round_robin"),  # Over all of a name's addresses.
            ("grpc.enable_http_proxy", int(not is_loopback(endpoint.host))),
        ]
        if endpoint.tls:
            self._channel = grpc.secure_channel(str(endpoint), grpc.ssl_channel_credentials(), options)
        else:
            self._channel = grpc.insecure_channel(str(endpoint), options)
        self._stub = prediction_service_pb2_grpc.PredictionServiceStub(self._channel)

    def resolve(self, version: int | None, label: str | None) -> tuple[int, set[str]]:
        request = get_model_metadata_pb2.GetModelMetadataRequest(metadata_field=["signature_def"])
        if label is not None:
            request.model_spec.version_label = label
        elif version is not None:
            request.model_spec.version.value = version
        reply = self._send(self._stub.GetModelMetadata, request)
        signatures = get_model_metadata_pb2.SignatureDefMap.FromString(reply.metadata["signature_def"].value)
        return reply.model_spec.version.value, set(signatures.signature_def)

    def predict(self, version: int, signature: str, inputs: Arrays, outputs: Sequence[str]) -> Arrays:
        request = predict_pb2.PredictRequest(output_filter=outputs)
        request.model_spec.version.value = version
        request.model_spec.signature_name = signature
        for name, values in inputs.items():
            fill_tensor(request.inputs[name], values)
        reply = self._send(self._stub.Predict, request)
        return {name: read_tensor(reply.outputs[name]) for name in outputs}

    def close(self) -> None:
        self._channel.close()

    def _send(self, method: Any, request: Any) -> Any:
        endpoint = self._endpoint
        request.model_spec.name = endpoint.model_name
        try:
            return method(request, timeout=endpoint.timeout)
        except grpc.RpcError as error:
            status = error.code()
            if status == grpc.StatusCode.DEADLINE_EXCEEDED:
                raise endpoint.timed_out() from error
            if status == grpc.StatusCode.UNAVAILABLE:
                raise endpoint.unreachable("gRPC", error.details()) from error
            raise endpoint.refused(error.details(), not_loaded=status == grpc.StatusCode.NOT_FOUND) from error
