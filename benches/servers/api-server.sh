# shellcheck shell=bash disable=SC2154
# Starts a real API server, whose audit log has a line for each of rollcheck's calls.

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
# Suites use the same namespaces, so each begins with no objects.
rm -rf "$work/etcd"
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
