# The server has no authentication, so it stays inside the cluster.
apiVersion: v1
kind: Service
metadata:
  name: ranker
spec:
  type: ClusterIP
  selector:
    app: ranker
  ports:
    - { name: grpc, port: 8500, targetPort: grpc }
    - { name: rest, port: 8501, targetPort: rest }
---
# A gRPC caller keeps one connection, which the Service above ties to one pod. This name lists every pod,
# so that a caller with the round_robin policy spreads its calls.
apiVersion: v1
kind: Service
metadata:
  name: ranker-grpc
spec:
  clusterIP: None
  selector:
    app: ranker
  ports:
    - { name: grpc, port: 8500, targetPort: grpc }
---
# The server answers only pods with the label ranker-client=true. Give Prometheus that label too.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: ranker
spec:
  podSelector:
    matchLabels:
      app: ranker
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              ranker-client: "true"
