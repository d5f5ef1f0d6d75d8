apiVersion: apps/v1
kind: Deployment
metadata:
  name: ranker
spec:
  # An old pod frees its GPU before a new one starts, so an update needs no spare GPU. With one replica
  # that is a short outage. A new version of the model needs no update.
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  selector:
    matchLabels:
      app: ranker
  template:
    metadata:
      labels:
        app: ranker
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      automountServiceAccountToken: false
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: server
          image: tensorflow/serving:2.20.0-gpu
          command:
            - tensorflow_model_server
            - --port=8500
            # Callers reconnect every minute, after their calls end, and so find the pods added meanwhile.
            - --grpc_channel_arguments=grpc.max_connection_age_ms=60000
            - --rest_api_port=8501
            - --model_config_file=/config/models.config
            - --model_config_file_poll_wait_seconds=10
            - --allow_version_labels_for_unavailable_models=true
            - --enable_batching=true
            - --batching_parameters_file=/config/batching.config
            - --monitoring_config_file=/config/monitoring.config
          env:
            # TF32, the default from Ampere on, keeps 10 of a number's 23 bits. Scores would leave the audited ones.
            - { name: NVIDIA_TF32_OVERRIDE, value: "0" }
          ports:
            - { name: grpc, containerPort: 8500 }
            - { name: rest, containerPort: 8501 }
          resources:
            requests: { cpu: "1", memory: 2Gi, nvidia.com/gpu: 1 }
            limits: { memory: 4Gi, nvidia.com/gpu: 1 }
          startupProbe:
            httpGet: { path: /v1/models/ranker/metadata, port: rest }
            periodSeconds: 5
            failureThreshold: 60
          # The status call also answers for a version that failed to load; metadata needs a loaded one.
          readinessProbe:
            httpGet: { path: /v1/models/ranker/metadata, port: rest }
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: { port: grpc }
          lifecycle:
            preStop:
              exec:
                command: [sleep, "10"] # Keeps answering until the Service has dropped this pod.
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: config, mountPath: /config, readOnly: true }
            - { name: versions, mountPath: /models/ranker, readOnly: true }
      volumes:
        - name: config
          configMap:
            name: ranker-config
        # Create this claim yourself, on storage that several nodes can read, and publish into it.
        - name: versions
          persistentVolumeClaim:
            claimName: ranker-versions
            readOnly: true
