# MODEL_PATH=$PWD/models/ranker docker compose -f serving/compose.yaml up
# The server has no authentication, so its ports are on loopback unless PUBLISH_HOST says otherwise.
name: tf-fair
services:
  ranker:
    image: tensorflow/serving:2.20.0
    entrypoint:
      - tensorflow_model_server
      - --port=8500
      - --grpc_channel_arguments=grpc.max_connection_age_ms=60000
      - --rest_api_port=8501
      - --model_config_file=/config/models.config
      - --model_config_file_poll_wait_seconds=10
      - --allow_version_labels_for_unavailable_models=true
      - --enable_batching=true
      - --batching_parameters_file=/config/batching.config
      - --monitoring_config_file=/config/monitoring.config
    ports:
      - "${PUBLISH_HOST:-127.0.0.1}:${GRPC_PORT:-8500}:8500"
      - "${PUBLISH_HOST:-127.0.0.1}:${REST_PORT:-8501}:8501"
    volumes:
      - type: bind
        source: ${MODEL_PATH:?set it to the absolute path of the folder of versions}
        target: /models/ranker
        read_only: true
      - type: bind
        source: ./config
        target: /config
        read_only: true
    init: true
    restart: unless-stopped
