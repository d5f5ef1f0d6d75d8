"""The JSON forms of a predict request and its reply, as strict as TensorFlow Serving's."""

import base64
import json
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from tf_fair.serving._model_watcher import LoadedVersion, RequestError, check_input_names


def predict(version: LoadedVersion, body: bytes) -> str:
    try:
        request = json.loads(body.decode())
    except (ValueError, RecursionError) as error:
        raise RequestError(f"The body is not valid JSON: {error}") from error
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise RequestError('The body must be a JSON object with exactly one of "instances" and "inputs".')
    name = request.get("signature_name", "")
    if not isinstance(name, str):
        raise RequestError('"signature_name" must be a string.')
    name = name or "serving_default"
    signature = version.signature(name)
    in_rows = "instances" in request
    columns = (
        _from_rows(request["instances"], signature)
        if in_rows
        else _from_columns(request["inputs"], signature)
    )
    inputs = {
        key: _to_array(key, columns[key], tf.as_dtype(info.dtype)) for key, info in signature.inputs.items()
    }
    outputs = {key: _to_json(key, values) for key, values in version.run(name, inputs).items()}
    if len(outputs) == 1:
        (reply,) = outputs.values()
    else:
        reply = _to_rows(outputs) if in_rows else outputs
    return json.dumps({"predictions" if in_rows else "outputs": reply})


def _is_named(value: object) -> bool:
    return isinstance(value, dict) and set(value) != {"b64"}


def _from_rows(instances: Any, signature: SignatureDef) -> dict[str, Any]:
    if not isinstance(instances, list) or not instances:
        raise RequestError('"instances" must be a list of one or more rows.')
    if not _is_named(instances[0]):
        return _from_columns(instances, signature)
    names = set(signature.inputs)
    for instance in instances:
        if not isinstance(instance, dict):
            raise RequestError('"instances" mixes objects with bare values.')
        if instance.keys() != names:
            check_input_names(instance, signature)
    return {name: [instance[name] for instance in instances] for name in names}


def _from_columns(inputs: Any, signature: SignatureDef) -> dict[str, Any]:
    if _is_named(inputs):
        check_input_names(inputs.keys() & signature.inputs, signature)  # This form ignores extra keys.
        return inputs
    if len(signature.inputs) != 1:
        raise RequestError(f"Values need names, as there are several inputs: {sorted(signature.inputs)}.")
    return dict.fromkeys(signature.inputs, inputs)


def _to_array(name: str, values: Any, dtype: tf.DType) -> np.ndarray:
    if dtype == tf.string:
        allowed: set[type] = {str, dict}
    else:
        allowed = {int, float} if dtype.is_floating else {bool} if dtype.is_bool else {int}
    try:
        array = np.array(values, object)
        cells = array.ravel().tolist()
        if not set(map(type, cells)) <= allowed:
            wrong = next(cell for cell in cells if type(cell) not in allowed)
            raise ValueError("its lists differ in length" if isinstance(wrong, list) else _misfit(wrong))
        if dtype == tf.string:
            cells = [cell.encode() if type(cell) is str else _from_base64(cell) for cell in cells]
            return np.array(cells, object).reshape(array.shape)
        if dtype.is_integer and cells and not int(dtype.min) <= min(cells) <= max(cells) <= int(dtype.max):
            raise OverflowError("a value is out of range")
        with np.errstate(over="ignore"):
            return array.astype(dtype.as_numpy_dtype)
    except (ValueError, OverflowError, RecursionError) as error:
        raise RequestError(f'The input "{name}" takes {dtype.name} values, but {error}.') from error


def _misfit(value: object) -> str:
    hint = ' (send a missing number as NaN and a missing string as "")' if value is None else ""
    return f"it holds {json.dumps(value)[:80]}{hint}"


def _from_base64(cell: dict[str, Any]) -> bytes:
    if _is_named(cell) or not isinstance(cell["b64"], str):
        raise ValueError(_misfit(cell))
    return base64.b64decode(cell["b64"], validate=True)


def _to_json(name: str, values: Any) -> Any:
    if isinstance(values, bytes):
        return {"b64": base64.b64encode(values).decode()} if name.endswith("_bytes") else values.decode()
    return [_to_json(name, value) for value in values] if values.dtype == object else values.tolist()


def _to_rows(outputs: dict[str, Any]) -> list[dict[str, Any]]:
    try:
        return [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]
    except (TypeError, ValueError) as error:
        raise RequestError('The outputs do not split into rows. Send "inputs" instead.') from error
