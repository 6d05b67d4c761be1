apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: rollcheck
  labels:
    app.kubernetes.io/name: rollcheck
    release: kube-prometheus-stack # the name of your Helm release, whose Prometheus ignores other monitors
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: rollcheck}
  endpoints:
    - port: http
      interval: 5s
      honorLabels: true # `cluster` names the probed cluster, whatever the target's own labels say
      # Where `cluster` is also an external label of Prometheus, see grafana/README.md.
      # metricRelabelings:
      #   - {sourceLabels: [cluster], targetLabel: probed_cluster}
      #   - {action: labeldrop, regex: cluster}
