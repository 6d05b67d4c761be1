# See README.md.

image:
  repository: rollcheck # yours; see docs/guides/install.md
  tag: "" # the chart's appVersion by default
  pullPolicy: IfNotPresent
  pullSecrets: [] # their names

# `namespace` watches the release's namespace, with a Role. `cluster` watches all, with a ClusterRole.
scope: namespace

# Keys are the long flags of `rollcheck serve`, as in a scenario file. For example:
#   selector: tier=front
#   max_error_rate: 0.5%
#   workloads:
#     deploy/web: {path: /healthz}
settings: {}

# A Secret whose keys become files in /etc/rollcheck/files, for settings such as `bearer_file` and `cacert`.
filesSecret: ""

# Deployments, StatefulSets, DaemonSets, Ingresses and HTTPRoutes are always read. Each of these adds rights to read more.
rbac:
  gatewayApi: true # Gateways, which hold an HTTPRoute's address, and GRPCRoutes
  istio: false
  traefik: false
  argoRollouts: false
  flagger: false
  # With scope `namespace`: other namespaces that hold a route's Gateway, or the Service of Istio's ingress gateway.
  gatewayNamespaces: []

# Write a Kubernetes Event on the workload for each record. This is the only right to write.
events: false

notify:
  secret: "" # a Secret of yours that holds the URL
  key: url
  verdicts: [fail, inconclusive]

# Keeps the records over a restart.
storage:
  enabled: false
  size: 1Gi
  className: "" # the cluster's default
  existingClaim: ""

# These two need the Prometheus Operator. kube-prometheus-stack reads only objects with `release: ITS-RELEASE`.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
  metricRelabelings: []
alerts:
  enabled: false
  labels: {}
  budgets: false # for services with background errors: alert on an error rate, and not on each error

# A ConfigMap for the sidecar of Grafana's chart.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}

# No CPU limit: throttling would show up as the latency of the app.
resources:
  requests: {cpu: 100m, memory: 64Mi}
  limits: {memory: 256Mi}

# On OpenShift, which picks its own ids, set the last three to null.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532

podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
