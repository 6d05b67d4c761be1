# shellcheck shell=bash
# -w passes only a request that Traefik sends to the workload, and only for as long as it does.
source "$SOURCES/harness/prelude.sh"
source "$SOURCES/harness/canary.sh"

# route SERVICE: requests go there, but for those of the team beta.
route() {
  kubectl apply --validate=false --filename - <<YAML
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop}
spec:
  parentRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: public}]
  hostnames: [httproute.$HOST]
  rules:
    - matches: [{path: {type: PathPrefix, value: /info}}]
      backendRefs: [{group: "", kind: Service, name: $1, port: 80, weight: 1}]
    - matches: [{path: {type: PathPrefix, value: /info}, headers: [{type: Exact, name: X-Team, value: beta}]}]
      backendRefs: [{group: "", kind: Service, name: canary, port: 80, weight: 1}]
YAML
}
export -f route
export HOST

deploy_stable_and_canary
add_gateway
route stable
kubectl wait --for 'jsonpath={.status.addresses[0].value}' gateways.gateway.networking.k8s.io/public --timeout 3m
beta=(--header 'X-Team: beta') patience=(--request-timeout "$REQUEST_TIMEOUT")
HOST=httproute.$HOST await_version v1 "$(ingress_url)"
HOST=httproute.$HOST await_version v2 "$(ingress_url)" "${beta[@]}"

exits 0 check -w deploy/canary "${beta[@]}" "${patience[@]}" --expect v2
exits 2 check -w deploy/stable "${beta[@]}"
said 'canary'
exits 2 check "$(ingress_url)/info" --host "httproute.$HOST" -w deploy/canary
said 'stable'

exits 3 check -w deploy/stable "${patience[@]}" --label none -- bash -c 'route canary'
said 'the route stopped leading to the workload: .*canary'

# The same route, with weights. Traefik must have taken each change before the next run counts on it.
HOST=httproute.$HOST await_version v2 "$(ingress_url)"
"$WEIGH" httproute 0
HOST=httproute.$HOST await_version v1 "$(ingress_url)"
exits 3 check -w deploy/canary "${patience[@]}"
said 'gives the workload no traffic'
exits 0 check -w deploy/canary "${patience[@]}" -- "$WEIGH" httproute 50
reported 'cluster | expects("v2"; 0.5)'
