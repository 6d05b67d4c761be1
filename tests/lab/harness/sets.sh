# shellcheck shell=bash
# For the cases that gate several workloads.
source "$SOURCES/harness/workloads.sh"

UPGRADE=(helm upgrade --install shop "$SOURCES/harness/chart")

# release CODE [VALUE...]: the one line that installs, upgrades and repairs the chart.
release() {
  exits "$1" check --release shop --request-timeout "$REQUEST_TIMEOUT" --settle "${SETTLE:-5m}" -- "${UPGRADE[@]}" "${@:2}"
}

install_chart() {
  "${UPGRADE[@]}" --wait --timeout 3m
  kubectl wait --for 'jsonpath={.status.loadBalancer.ingress[0].ip}' ingress/shop --timeout 3m
  await "web to answer" answers "$HOST"
  await "api to answer" api_answers
}

# answers HOST [PATH]
answers() { curl --silent --show-error --fail --max-time 2 --header "Host: $1" "$(ingress_url)${2:-/}"; }

# web answers any path, so only Traefik's own count shows that /api has its route.
api_answers() {
  answers "$HOST" /api &&
    [[ $(metric "$(ingress_url):9000/metrics" traefik_service_requests_total "service=\"$CASE-api-" 'code="200"') != null ]]
}

# fails_alone NAME PATTERN: that workload failed for that reason, and the chart's other four passed.
fails_alone() {
  reported "workload(\"$1\") | .verdict == \"fail\" and any(.reasons[]; test(\"$2\"))"
  reported '[cluster | select(.verdict == "pass")] | length == 4'
}

# is_repaired NAME: the chart's own values are deployed over the fault, and all five workloads pass.
is_repaired() {
  release 0 --reset-values "${@:2}"
  reported "workload(\"$1\").rollout | .state == \"complete\" and .from_revision != .to_revision"
  reported '[cluster] | length == 5'
}

# routed NAME REPLICAS [EDIT]: a Deployment with a Service of its own, and an Ingress for NAME.$HOST.
routed() {
  deploy "$1" v1 "$2" "${3:-.}"
  kubectl expose "deployment/$1" --port 80 --target-port 8080
  kubectl create ingress "$1" --rule "$1.$HOST/*=$1:80"
  kubectl wait --for 'jsonpath={.status.loadBalancer.ingress[0].ip}' "ingress/$1" --timeout 3m
}
