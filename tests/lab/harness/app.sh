# shellcheck shell=bash disable=SC2034 # the variables are for the cases
# Deploys the app that the cases probe: Deployments behind one Service and one Ingress.
# Each function acts on $MEMBER; `MEMBER=member2 deploy ...` picks another.
source "$(dirname "${BASH_SOURCE[0]}")/../settings.sh"

SERVICE=http-probe-app-service
HOST=$CASE.lab
# The clusters share their CPU with the prober, so a slow reply says nothing; a lost one still times out.
REQUEST_TIMEOUT=10s
RATE=200

# Edits for `deploy`, as jq filters.
CONTAINER='.spec.template.spec.containers[0]'
NO_PRESTOP="del($CONTAINER.lifecycle)"

on_member() { "$PROGRAMS/bin/kubectl" --context "$MEMBER" "$@"; }
ingress_url() { echo "http://$(node_ip "$MEMBER")"; }

# deployment NAME LABEL REPLICAS [EDIT]: prints a Deployment.
deployment() {
  jq --null-input --arg name "$1" --arg version "$2" --argjson replicas "$3" \
    "$(<"$SOURCES/harness/deployment.jq") | ${4:-.}"
}

deploy() { deployment "$@" | on_member apply --filename -; }

# expose PODS: adds the Service and the Ingress, and waits until that many pods answer through them.
expose() {
  sed "s/HOST/$HOST/" "$SOURCES/harness/routes.yaml" | on_member apply --filename -
  await_pods "$1" "$(ingress_url)"
  on_member wait --for 'jsonpath={.status.loadBalancer.ingress[0].ip}' ingress/http-probe-app-ingress --timeout 3m
}

# add_http_route HOST: a Gateway for that host, and a route from its /info to the Service.
add_http_route() {
  sed "s/HOST/$1/" "$SOURCES/harness/gateway.yaml" | on_member apply --filename -
  on_member wait --for 'jsonpath={.status.addresses[0].value}' gateway/public --timeout 3m
}

# Traefik is no pod here, but a tunnel to any pod on the node's network reaches it. This adds such a pod,
# and a Service for it, both named `ingress`.
add_ingress_pod() {
  on_member run ingress --image localhost/pause:lab --overrides '{"spec": {"hostNetwork": true}}'
  on_member expose pod/ingress --port 80
  on_member wait --for condition=Ready pod/ingress --timeout 3m
}

# The tutorial's first wave.
deploy_four_and_two() {
  deploy base v1 4
  deploy wave v2 2
  expose 6
}

# await_pods COUNT URL
await_pods() { await "$1 pods to answer at $2" replies_are "$2" $(($1 * 5)) "map(.hostname) | unique | length == $1"; }

# await_version LABEL URL [CURL_FLAG...]: waits until that version gives every reply.
await_version() { await "$1 to answer at $2" replies_are "$2" 5 "all(.rollout_label == \"$1\")" "${@:3}"; }

# replies_are URL COUNT FILTER [CURL_FLAG...]: that many requests succeed, and the jq filter is true of their replies.
replies_are() {
  curl --silent --show-error --fail --fail-early --max-time 2 --header "Host: $HOST" \
    --header 'Connection: close' "${@:4}" "$1/info?[1-$2]" | jq --exit-status --slurp "$3"
}

has_no_stopping_pod() {
  kubectl get pods --output json | jq --exit-status 'all(.items[]; .metadata.deletionTimestamp == null)'
}

# pods_of DEPLOYMENT: their names, a line each.
pods_of() { on_member get pods --selector "deployment=$1" --no-headers --output custom-columns=:metadata.name; }

# Requests to pods that are gone hang until their time-out. These flags leave a connection for each of
# them, or nothing could be sent to see the other pods answer.
through_ingress_to_dying_pods() {
  RATE=100 through_ingress "$MEMBER"
  TARGET+=(--connections 1100)
}

# through_ingress MEMBER...: sets TARGET to the flags that probe the members' ingresses.
through_ingress() {
  local member
  TARGET=(--host "$HOST" --rate "$RATE" --request-timeout "$REQUEST_TIMEOUT")
  for member; do TARGET+=(--cluster "$member=$(MEMBER=$member ingress_url)"); done
}
