# shellcheck shell=bash disable=SC2016,SC2034
# Installed by the chart, serve gives five rollouts their record, Event, metric, notification and mark in Grafana.
source "$SOURCES/harness/installed.sh"
source "$REPOSITORY/tests/monitoring/grafana.sh"

CRASHING="$CONTAINER.command = [\"sh\", \"-c\", \"sleep 3; exit 7\"]"

# On the node's network, which pods can reach.
nsenter --target "$(<"$STATE/$MEMBER/pid-in-hub")" --net nginx -p "$PWD" -c "$SOURCES/harness/receiver.conf" -e stderr &
kubectl create secret generic hook --from-literal "url=http://$(node_ip "$MEMBER"):18470/hook"

deploy stalled v1 1 "$AS_WORKER | .spec.progressDeadlineSeconds = 20"
deploy worker v1 1 "$AS_WORKER"
routed good 1
routed drops 2 "$NO_PRESTOP"
kubectl wait --for condition=Available deployment --all --timeout 3m
HOST=good.$HOST await_pods 1 "$(ingress_url)"
HOST=drops.$HOST await_pods 2 "$(ingress_url)"

allow_restricted_pods
install_rollcheck --set events=true,notify.secret=hook
allow_any_pod

prometheus=http://127.0.0.1:19090 JOB=rollcheck watched_since=$EPOCHSECONDS
cat >prometheus.yml <<YAML
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: ["$REPOSITORY/grafana/prometheus/rollout-alerts.yml"]
scrape_configs: [{job_name: $JOB, static_configs: [{targets: ["${SERVE#http://}"]}]}]
YAML
prometheus --config.file prometheus.yml --storage.tsdb.path tsdb --web.listen-address "${prometheus#http://}" 2>prometheus.log &
await "Prometheus to have every workload" gives '. == {all: 4}' overview Workloads
favour_probing "$(own_pid)"

# The pipeline's step calls before the rollout has begun, from outside the cluster.
kubectl proxy --port 18001 &
through_api=http://127.0.0.1:18001/api/v1/namespaces/$CASE/services/rollcheck:http/proxy
await "the proxy" curl --silent --fail "$through_api/healthz"
ROLLCHECK_URL=$through_api WAIT=5m "$REPOSITORY/deploy/gitops/await-verdict" deploy/good app:v2 $EPOCHSECONDS &
pipeline=$!

# note_end NAME COMMAND...: in the background, notes when the command succeeds.
note_end() { { await "the end of $1" "${@:2}" && echo $EPOCHSECONDS >"$1.ended"; } & }
pods_are() { kubectl get pods --selector "deployment=$1" --output json | jq --exit-status ".items | $2"; }
all_are_new() { pods_are "$1" 'all(.spec.containers[0].image == "localhost/app:v2")'; }
has_crashed() { pods_are "$1" 'any(.[].status.containerStatuses[]? | .state, .lastState; .terminated.exitCode == 7)'; }
has_given_up() { kubectl get deployment "$1" --output json | grep ProgressDeadlineExceeded; }

kubectl set image deployment/good deployment/drops app=localhost/app:v2
deploy stalled v1 1 "$AS_WORKER | .spec.progressDeadlineSeconds = 20 | $BAD_IMAGE"
deploy worker v1 1 "$AS_WORKER | $CRASHING"
deploy late v1 1 "$AS_WORKER | $CRASHING"
note_end good all_are_new good
note_end drops all_are_new drops
note_end stalled has_given_up stalled
note_end worker has_crashed worker
note_end late has_crashed late

judged good 2 pass
judged drops 2 fail
judged stalled 2 fail
judged worker 2 fail
judged late 1 fail
holds 'cluster | .errors == 0 and .requests > 0 and .rollout.state == "complete"' <good.json
holds 'cluster | .errors > 0 and has_hint("no_draining")' <drops.json
holds 'cluster | .rollout.state == "stalled" and (.reasons[0] | test("ErrImageNeverPull"))' <stalled.json
for name in worker late; do holds 'cluster | any(.reasons[]; test("exited with code 7"))' <$name.json; done
wait $pipeline || die "the pipeline's step did not pass the good rollout"

event_of() {
  kubectl get events.events.k8s.io --output json | jq --exit-status --arg name "$1" '
    .items[] | select(.regarding | .kind == "Deployment" and .name == $name) | select(.reason | startswith("Rollout"))'
}

for name in good drops stalled worker late; do
  await "the Event of $name" event_of $name
  await "the end of $name" test -s $name.ended
  [[ $name == good ]] && expected='["Normal", "RolloutPassed"]' || expected='["Warning", "RolloutFailed"]'
  event_of $name | holds "map([.type, .reason]) == [$expected]" --slurp
  delay=$(($(date --date "$(event_of $name | jq --raw-output .metadata.creationTimestamp)" +%s) - $(<$name.ended)))
  echo "$name had its verdict $delay s after its end"
  ((delay <= 30)) || die "that is over 30 s"
  metric_is 1 "$SERVE/metrics" rollcheck_rollouts_total "/deployment/$name\""
done

received() {
  jq --slurp 'map(fromjson | select(.text != "") | .rollouts[]? // . | select(.kind == "rollout")
    | "\(.workload | split("/")[-1]) \(.verdict)") | sort' received.log
}
await "four notifications" gives 'length >= 4' received
gives '. == ["drops fail", "late fail", "stalled fail", "worker fail"]' received
metric_is 0 "$SERVE/metrics" rollcheck_faults_total

await "Prometheus to have every verdict" \
  gives '. == {good: "PASS", drops: "FAIL", stalled: "FAIL", worker: "FAIL", late: "FAIL"}' overview 'Latest rollout'
for dashboard in rollcheck rollcheck-overview; do
  STEP=1 gives '. == ["blue drops 2", "blue good 2", "blue late 1", "blue stalled 2", "blue worker 2",
    "green good", "red drops", "red late", "red stalled", "red worker"]' marks $dashboard
done
gives '. == {all: 5}' overview Workloads
gives '. == {all: 0}' overview 'Rolling out'
gives '. == {all: 4}' overview 'Latest rollout failed'
gives '. == {pass: 1, fail: 4, inconclusive: 0}' overview 'Rollouts in this time range'
gives '. == {good: "PASS", drops: "FAIL", stalled: "FAIL", worker: "FAIL", late: "FAIL"}' overview 'Rollouts over time'
gives 'keys == ["drops"]' overview 'Failed requests'
gives 'length == 5 and add == 0' overview 'Faults of the prober'
await "four alerts" gives 'length == 4' ask 'ALERTS{alertname="RollcheckRolloutFailed"}' instant

# post_sync_hook NAME CONDITION: the lab has no DNS, so the Job gets the Service's address.
post_sync_hook() {
  kubectl create --dry-run=client --output json --filename "$REPOSITORY/deploy/gitops/argocd-post-sync.yaml" |
    jq --arg name "$1" --arg ip "$(kubectl get service rollcheck --output 'jsonpath={.spec.clusterIP}')" "
      .metadata.name = \$name | $CONTAINER.image = \"localhost/rollcheck:lab\"
      | $CONTAINER.env = [{name: \"ROLLCHECK_URL\", value: \"http://\(\$ip):9470\"}, {name: \"WORKLOADS\", value: \"deploy/\(\$name)\"}]" |
    kubectl create --filename -
  kubectl wait --for "condition=$2" "job/$1" --timeout 1m
}

allow_restricted_pods
post_sync_hook good Complete
post_sync_hook drops Failed
kubectl logs job/drops | grep --fixed-strings 'deploy/drops: {"verdict":"fail"'
