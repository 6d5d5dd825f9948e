# 12 requests a second for each pod, over two minutes.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: web
spec:
  scaleTargetRef: { name: web }
  minReplicaCount: 2
  maxReplicaCount: 40
  triggers:
    - type: prometheus
      name: requests
      metadata:
        query: sum(rate(http_requests_total{app="web"}[2m]))
        threshold: "12"
