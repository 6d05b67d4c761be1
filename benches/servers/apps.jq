# The objects of apps in a namespace, each as {path, object}. An object with a status is written a second time, for that.

def named($name): {metadata: {name: $name, labels: {app: $name}}};

def pod_template($app): named($app) * {
  metadata: {labels: {"pod-template-hash": "6b7f9c5d48"}},
  spec: {containers: [{name: "app", image: "app", env: [{name: "ROLLOUT_LABEL", value: "v1"}]}]}
};

def ingress($app): {
  path: "apis/networking.k8s.io/v1/ingresses",
  object: (named($app) + {apiVersion: "networking.k8s.io/v1", kind: "Ingress", spec: {rules: [{
    host: "\($app).test",
    http: {paths: [{path: "/info", pathType: "Prefix", backend: {service: {name: $app, port: {number: 80}}}}]}
  }]}})
};

# The pods, with a Service, an EndpointSlice and an Ingress.
def app($app; $pods):
  ($pods[] as $pod | {
    path: "api/v1/pods",
    object: (pod_template($app) * {apiVersion: "v1", kind: "Pod", metadata: {
      name: $pod,
      ownerReferences: [{apiVersion: "apps/v1", kind: "ReplicaSet", name: "\($app)-6b7f9c5d48", uid: $app}]
    }})
  }),
  {path: "api/v1/services", object: (named($app) + {apiVersion: "v1", kind: "Service", spec: {selector: {$app}, ports: [{port: 80}]}})},
  {path: "apis/discovery.k8s.io/v1/endpointslices", object: (named($app) * {
    apiVersion: "discovery.k8s.io/v1", kind: "EndpointSlice", addressType: "IPv4",
    metadata: {labels: {"kubernetes.io/service-name": $app}},
    endpoints: $pods | to_entries | map({addresses: ["192.0.2.\(.key + 1)"], targetRef: {kind: "Pod", name: .value}})
  })},
  ingress($app);

# A Deployment that is complete, with its pods and its route.
def workload($app; $pods):
  app($app; $pods),
  (($pods | length) as $count | {path: "apis/apps/v1/deployments", object: (named($app) * {
    apiVersion: "apps/v1", kind: "Deployment",
    metadata: {annotations: {"deployment.kubernetes.io/revision": "1"}},
    spec: {replicas: $count, selector: {matchLabels: {app: $app}}, template: pod_template($app)},
    status: {observedGeneration: 1, replicas: $count, updatedReplicas: $count, readyReplicas: $count, availableReplicas: $count}
  })});

# Its one pod is the one that nginx names on the port for v1 alone.
def workload: workload("http-probe-app"; ["http-probe-app-6b7f9c5d48-2xk4q"]);

def workloads($apps; $pods): range($apps) | "app\(.)" as $app | workload($app; [range($pods) | "\($app)-6b7f9c5d48-\(.)"]);

# Makes the workload's Ingress a weighted route, as ingress-nginx reads it.
def canary:
  app("canary"; [])
  | select(.object.kind == "Ingress") .object *= {
      metadata: {annotations: {"nginx.ingress.kubernetes.io/canary": "true", "nginx.ingress.kubernetes.io/canary-weight": "0"}}
    }
  | select(.object.kind == "Ingress") .object.spec.rules[0].host = "http-probe-app.test";

def others($apps; $pods): range($apps) | "other\(.)" as $app | app($app; [range($pods) | "\($app)-6b7f9c5d48-\(.)"]);

# One request of a curl configuration.
def as_curl($api; $namespace; $options):
  (.path | sub("/(?<plural>[a-z]+)$"; "/namespaces/\($namespace)/\(.plural)")) as $path
  | .object
  | "\($api)/\($path)/\(.metadata.name)\("", if .status then "/status" else empty end)?fieldManager=bench&force=true" as $url
  | "next\n\($options)\nurl = \($url | tojson)\ndata = \(tojson | tojson)";
