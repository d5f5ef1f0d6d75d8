# An image that holds the server, its configuration and the published versions:
#   docker build serving --build-context model=models/ranker --tag ranker
#   docker run --rm -p 127.0.0.1:8500:8500 -p 127.0.0.1:8501:8501 ranker
# For a GPU, build with --build-arg IMAGE=tensorflow/serving:2.20.0-gpu and run with --gpus all.
ARG IMAGE=tensorflow/serving:2.20.0
FROM ${IMAGE}

COPY config/ /config/
COPY --from=model --chown=65534:65534 . /models/ranker/

USER 65534:65534
ENV TF_FORCE_GPU_ALLOW_GROWTH=true
# TF32, the default from Ampere on, keeps 10 of a number's 23 bits. Scores would leave the audited ones.
ENV NVIDIA_TF32_OVERRIDE=0
EXPOSE 8500 8501
ENTRYPOINT ["tensorflow_model_server", \
  "--port=8500", \
  "--grpc_channel_arguments=grpc.max_connection_age_ms=60000", \
  "--rest_api_port=8501", \
  "--model_config_file=/config/models.config", \
  "--model_config_file_poll_wait_seconds=10", \
  "--allow_version_labels_for_unavailable_models=true", \
  "--enable_batching=true", \
  "--batching_parameters_file=/config/batching.config", \
  "--monitoring_config_file=/config/monitoring.config"]
