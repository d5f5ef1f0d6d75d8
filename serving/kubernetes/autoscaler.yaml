# It follows the CPU, which parses requests and looks up strings even on a GPU server.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: ranker
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: ranker
  minReplicas: 1
  maxReplicas: 4
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 70
