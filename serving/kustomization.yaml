# kubectl apply -k serving
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/deployment.yaml
  - kubernetes/service.yaml
  - kubernetes/autoscaler.yaml
configMapGenerator:
  - name: ranker-config
    files:
      - config/models.config
      - config/batching.config
      - config/monitoring.config
generatorOptions:
  disableNameSuffixHash: true # Running servers then read a changed models.config without a restart.
