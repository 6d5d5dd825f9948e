# Eight requests at once for each pod, of which 60% should be in use.
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: web
spec:
  template:
    metadata:
      annotations:
        autoscaling.knative.dev/target-utilization-percentage: "60"
        autoscaling.knative.dev/min-scale: "2"
        autoscaling.knative.dev/max-scale: "40"
    spec:
      containerConcurrency: 8
