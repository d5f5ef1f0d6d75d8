"""The files in serving/: each parses, and they agree with one another."""

import json
import re
from pathlib import Path

import pytest
import yaml
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

from tf_fair.serving import Client

FOLDER = Path(__file__).parents[2] / "serving"

# tensorflow-serving-api lacks these messages. The fields that we use are restated from the server's
# session_bundle_config.proto and monitoring_config.proto.
RESTATED = """
name: "restated.proto" syntax: "proto3" dependency: "google/protobuf/wrappers.proto"
message_type { name: "BatchingParameters"
  field { number: 1 name: "max_batch_size" type_name: ".google.protobuf.Int64Value" }
  field { number: 2 name: "batch_timeout_micros" type_name: ".google.protobuf.Int64Value" }
  field { number: 3 name: "max_enqueued_batches" type_name: ".google.protobuf.Int64Value" }
  field { number: 4 name: "num_batch_threads" type_name: ".google.protobuf.Int64Value" }
  field { number: 7 name: "pad_variable_length_inputs" type: TYPE_BOOL } }
message_type { name: "PrometheusConfig"
  field { number: 1 name: "enable" type: TYPE_BOOL }
  field { number: 2 name: "path" type: TYPE_STRING } }
message_type { name: "MonitoringConfig"
  field { number: 1 name: "prometheus_config" type_name: ".PrometheusConfig" } }
"""


def restated(name):
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrappers_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(text_format.Parse(RESTATED, descriptor_pb2.FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def config(name, message_class):
    return text_format.Parse((FOLDER / "config" / name).read_text(), message_class())


def document(name):
    return next(yaml.safe_load_all((FOLDER / name).read_text()))


@pytest.fixture(scope="module")
def service():
    return document("compose.yaml")["services"]["ranker"]


@pytest.fixture(scope="module")
def pod():
    return document("kubernetes/deployment.yaml")["spec"]["template"]


@pytest.fixture(scope="module")
def container(pod):
    return pod["spec"]["containers"][0]


@pytest.mark.parametrize("name", ["models.config", "canary.config"])
def test_the_model_is_where_the_configs_look_for_it(name, service, container):
    (model,) = config(name, ModelServerConfig).model_config_list.config
    assert model.model_platform == "tensorflow"
    assert model.base_path in [volume["target"] for volume in service["volumes"]]
    assert model.base_path in [mount["mountPath"] for mount in container["volumeMounts"]]
    assert f" {model.base_path}/\n" in (FOLDER / "Dockerfile").read_text()
    for probe in ("startupProbe", "readinessProbe"):
        assert container[probe]["httpGet"]["path"] == f"/v1/models/{model.name}/metadata"


def test_labels_name_loaded_versions():
    (model,) = config("canary.config", ModelServerConfig).model_config_list.config
    assert set(model.version_labels) == {"stable", "canary"}
    assert set(model.version_labels.values()) == set(model.model_version_policy.specific.versions)


def test_batches_admit_the_clients_chunks_and_are_never_padded():
    batching = config("batching.config", restated("BatchingParameters"))
    assert batching.max_batch_size.value >= Client.__init__.__kwdefaults__["chunk_rows"]
    assert not batching.pad_variable_length_inputs


def test_prometheus_scrapes_where_the_server_reports(pod):
    monitoring = config("monitoring.config", restated("MonitoringConfig")).prometheus_config
    assert monitoring.enable
    assert document("prometheus.yaml")["scrape_configs"][0]["metrics_path"] == monitoring.path
    assert pod["metadata"]["annotations"]["prometheus.io/path"] == monitoring.path


def test_every_deployment_runs_one_command_on_files_that_it_has(service, container):
    command = json.loads((FOLDER / "Dockerfile").read_text().partition("ENTRYPOINT")[2].replace("\\\n", ""))
    assert command == service["entrypoint"] == container["command"]
    files = re.findall(r"=/(config/\S+)", " ".join(command))
    assert files == document("kustomization.yaml")["configMapGenerator"][0]["files"]
    assert all((FOLDER / file).is_file() for file in files)


def test_images_are_pinned_to_one_release(service, container):
    assert re.fullmatch(r"tensorflow/serving:\d+\.\d+\.\d+", service["image"])
    assert f"ARG IMAGE={service['image']}\n" in (FOLDER / "Dockerfile").read_text()
    gpu_image = document("compose.gpu.yaml")["services"]["ranker"]["image"]
    assert gpu_image == container["image"] == f"{service['image']}-gpu"


def test_nothing_is_exposed_unasked(service):
    assert {port.partition("}")[0] for port in service["ports"]} == {"${PUBLISH_HOST:-127.0.0.1"}
    assert document("kubernetes/service.yaml")["spec"]["type"] == "ClusterIP"


def test_kubernetes_asks_for_a_gpu_and_scales_on_a_requested_resource(pod, container):
    autoscaler = document("kubernetes/autoscaler.yaml")["spec"]
    assert container["resources"]["limits"]["nvidia.com/gpu"] == 1
    assert autoscaler["scaleTargetRef"]["name"] == document("kubernetes/deployment.yaml")["metadata"]["name"]
    assert autoscaler["metrics"][0]["resource"]["name"] in container["resources"]["requests"]
    assert document("kubernetes/service.yaml")["spec"]["selector"] == pod["metadata"]["labels"]


def test_every_gpu_deployment_turns_tf32_off(container):
    assert document("compose.gpu.yaml")["services"]["ranker"]["environment"]["NVIDIA_TF32_OVERRIDE"] == "0"
    assert {"name": "NVIDIA_TF32_OVERRIDE", "value": "0"} in container["env"]
    assert "ENV NVIDIA_TF32_OVERRIDE=0\n" in (FOLDER / "Dockerfile").read_text()


def test_an_update_needs_no_spare_gpu_and_grpc_callers_find_added_pods(pod, container):
    update = document("kubernetes/deployment.yaml")["spec"]["strategy"]["rollingUpdate"]
    assert (update["maxSurge"], update["maxUnavailable"]) == (0, 1)
    _, headless, _ = yaml.safe_load_all((FOLDER / "kubernetes/service.yaml").read_text())
    assert (headless["spec"]["clusterIP"], headless["spec"]["selector"]) == (
        "None",
        pod["metadata"]["labels"],
    )
    assert any("grpc.max_connection_age_ms" in flag for flag in container["command"])
