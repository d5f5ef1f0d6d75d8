# MODEL_PATH=$PWD/models/ranker docker compose -f serving/compose.gpu.yaml up
# It needs NVIDIA's driver and container toolkit on the host.
name: tf-fair
services:
  ranker:
    extends:
      file: compose.yaml
      service: ranker
    image: tensorflow/serving:2.20.0-gpu
    environment:
      TF_FORCE_GPU_ALLOW_GROWTH: "true" # Otherwise it takes nearly all of the GPU's memory.
      # TF32, the default from Ampere on, keeps 10 of a number's 23 bits. Scores would leave the audited ones.
      NVIDIA_TF32_OVERRIDE: "0"
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
