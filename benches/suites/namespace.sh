# shellcheck shell=bash disable=SC2034,SC2154
# What other apps in the namespace add to the cost of -w, on a real API server whose audit log counts the calls.
: "${seconds:=20}"
other_apps=500 pods_each=10

# shellcheck source-path=SCRIPTDIR/..
{
  source "$benches/../tests/monitoring/harness.sh"
  source "$benches/../tests/monitoring/api-server.sh"
}
# The API server takes a minute to stop politely.
trap '{ kill -KILL "${servers[@]}"; wait; } 2>/dev/null' EXIT

install_api_server
cat >"$work/audit.yaml" <<YAML
apiVersion: audit.k8s.io/v1
kind: Policy
rules: [{level: Metadata, users: [test], verbs: [get, list, watch], omitStages: [ResponseStarted, ResponseComplete]}]
YAML
start_api_server --audit-policy-file "$work/audit.yaml" --audit-log-path "$work/audit.log"

# create NAMESPACE FILTER: the filter gives objects, by the functions of apps.jq.
create() {
  local options
  options=$(printf '%s\n' fail 'request = PATCH' 'output = /dev/null' "cacert = $work/ca.crt" \
    'header = "Authorization: Bearer test"' 'header = "Content-Type: application/apply-patch+yaml"')
  apply "/api/v1/namespaces/$1" <<<'{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}'
  jq -nr -L "$benches/servers" --arg api "$api" --arg namespace "$1" --arg options "$options" \
    "include \"apps\"; $2 | as_curl(\$api; \$namespace; \$options)" | sed 1d | curl -sS --fail-early --config -
}

# measure NAMESPACE OTHER_PODS ROUTE
measure() {
  local before
  before=$(wc -l <"$work/audit.log")
  pinned_check --kubeconfig "$work/kubeconfig" --namespace "$1" -w deploy/http-probe-app -c "member1=$v1_only_url" \
    --duration "${seconds}s"
  table_row "$3" "$2" "$(calculate %.0f "$(wall_seconds)") s" $(($(wc -l <"$work/audit.log") - before)) "$(cpu_seconds) s" "$(peak_mib) MiB"
}

create alone workload
create crowded "workload, others($other_apps; $pods_each)"

heading "-w among $other_apps other apps, each with $pods_each pods, a Service and an Ingress"
table_head Ingress 'Other pods' Time 'API calls' CPU 'Peak memory'
for route in plain weighted; do
  [[ $route == plain ]] || { create alone canary && create crowded canary; }
  measure alone 0 $route
  measure crowded $((other_apps * pods_each)) $route
done
