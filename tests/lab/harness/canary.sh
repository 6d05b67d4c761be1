# shellcheck shell=bash disable=SC2034 # the variables are for the cases
# A stable and a canary Deployment, for the cases about weighted routes.

WEIGH=$SOURCES/harness/weigh

# Each has two Services: one named like itself, and one named as Flagger would.
deploy_stable_and_canary() {
  local hash='.spec.template.metadata.labels["rollouts-pod-template-hash"] = .metadata.name'
  deploy stable v1 1 "$hash"
  deploy canary v2 1 "$hash"
  add_service stable deployment=stable
  add_service canary deployment=canary
  add_service shop-primary deployment=stable
  add_service shop-canary deployment=canary
  kubectl wait --for condition=Available deployment --all --timeout 3m
  await "every Service's endpoint" all_services_have_an_endpoint
}

# Endpoints can come seconds after a Deployment is available. Until then, Traefik answers 503 for that Service.
all_services_have_an_endpoint() {
  kubectl get services,endpointslices --output json | jq --exit-status '.items
    | map(select(.kind == "Service").metadata.name)
      - map(select(any(.endpoints[]?; .conditions.ready)).metadata.labels["kubernetes.io/service-name"]) == []'
}

# add_service NAME SELECTOR
add_service() {
  kubectl expose deployment/stable --name "$1" --selector "$2" --port 80 --target-port 8080
}

# For the HTTPRoute that `weigh` declares.
add_gateway() {
  kubectl apply --validate=false --filename - <<YAML
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: $CASE}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: public}
spec:
  gatewayClassName: $CASE
  listeners: [{name: http, port: 80, protocol: HTTP, hostname: httproute.$HOST, allowedRoutes: {namespaces: {from: Same}}}]
YAML
}

# ingress_route NAME HOSTS PRIORITY SERVICE
ingress_route() {
  kubectl apply --validate=false --filename - <<YAML
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: $1}
spec:
  routes: [{kind: Rule, match: '($2) && PathPrefix(\`/\`)', priority: $3, services: [{$4}]}]
YAML
}

# for_each FUNCTION KIND...: calls it for all kinds at once, each in a folder of its own.
for_each() {
  local kind job jobs=() failed=()
  for kind in "${@:2}"; do
    mkdir "$1-$kind"
    (
      cd "$1-$kind" || exit
      "$1" "$kind"
    ) >"$1-$kind/log" 2>&1 &
    jobs+=("$!:$kind")
  done
  for job in "${jobs[@]}"; do wait "${job%:*}" || failed+=("${job#*:}"); done
  for kind in "${failed[@]}"; do cat "$1-$kind/log"; done
  ((${#failed[@]} == 0)) || die "$1 failed for: ${failed[*]}"
}
