name: TensorFlow Serving

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  conformance:
    name: Official image, exported from Python ${{ matrix.python }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12"]
    env:
      MODEL_PATH: ${{ github.workspace }}/models/ranker
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: pip install '.[test]'
      - name: Publish a first version for the server to start with
        run: |
          tf-fair train german --method direct-ranker --out runs/german
          tf-fair export runs/german --to "$MODEL_PATH"
      - name: Start the server with the shipped configuration
        run: |
          docker compose -f serving/compose.yaml up --detach
          curl --fail --retry 30 --retry-delay 2 --retry-all-errors http://127.0.0.1:8501/v1/models/ranker
      - name: Build and call the self-contained image
        run: |
          docker build serving --build-context "model=$MODEL_PATH" --tag ranker
          docker run --detach --publish 127.0.0.1:9501:8501 ranker
          curl --fail --retry 30 --retry-delay 2 --retry-all-errors \
            --data "@$MODEL_PATH/1/assets.extra/example_request.json" \
            http://127.0.0.1:9501/v1/models/ranker:predict
      - name: Run the conformance suite
        env:
          TF_FAIR_REST_ADDRESS: 127.0.0.1:8501
          TF_FAIR_GRPC_ADDRESS: 127.0.0.1:8500
          TF_FAIR_MODEL_PATH: ${{ env.MODEL_PATH }}
        run: pytest tests/serving/test_conformance.py
      - name: Read the Prometheus metrics
        run: curl --fail http://127.0.0.1:8501/monitoring/prometheus/metrics | grep request_count
      - name: Check that the GPU image exists
        run: docker manifest inspect "$(docker compose -f serving/compose.gpu.yaml config --images)"
      - if: failure()
        run: docker compose -f serving/compose.yaml logs
