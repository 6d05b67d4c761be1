# shellcheck shell=bash disable=SC2016,SC2154,SC2034
# Four workers, whose controller is played by hand: one rolls out well, one stalls, one has its rollout replaced by
# the next, and one does nothing. The annotations, the overview, the alert and the GitOps recipes must tell them apart.

keeper=http://$address:19474

# worker_is NAME REVISION PODS READY REASON: its Deployment, of whose pods one is of that revision.
worker_is() {
  local path=/apis/apps/v1/namespaces/gitops/deployments/$1 object='apiVersion: apps/v1, kind: Deployment'
  apply "$path" <<<"{$object, metadata: {name: NAME, annotations: {deployment.kubernetes.io/revision: '$2'}},
    spec: {selector: {matchLabels: {app: $1}}, template: {metadata: {labels: {app: $1}},
      spec: {containers: [{name: app, image: 'worker:v$2'}]}}}}"
  apply "$path/status" <<<"{$object, metadata: {name: NAME},
    status: {observedGeneration: $2, replicas: $3, updatedReplicas: 1, readyReplicas: $4, availableReplicas: $4,
      conditions: [{type: Progressing, status: 'True', reason: $5, message: 'ReplicaSet \"$1-r$2\"'}]}}"
}

# pod_is NAME REVISION READY
pod_is() {
  local path=/api/v1/namespaces/gitops/pods/$1-r$2
  apply "$path" <<<"{apiVersion: v1, kind: Pod, metadata: {name: NAME, labels: {app: $1, pod-template-hash: r$2},
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: $1-r$2, uid: $1-r$2, controller: true}]},
    spec: {containers: [{name: app, image: 'worker:v$2'}]}}"
  apply "$path/status" <<<"{apiVersion: v1, kind: Pod, metadata: {name: NAME},
    status: {phase: Running, conditions: [{type: Ready, status: '$3'}]}}"
}

begin_rollout() {
  worker_is "$1" "$2" 2 1 ReplicaSetUpdated
  pod_is "$1" "$2" False
}

end_rollout() {
  pod_is "$1" "$2" True
  kubernetes DELETE "/api/v1/namespaces/gitops/pods?labelSelector=app=$1,pod-template-hash!=r$2" >/dev/null
  worker_is "$1" "$2" 1 1 NewReplicaSetAvailable
}

start_workers() {
  local name
  apply /api/v1/namespaces/gitops <<<'{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}'
  for name in good stalled replaced idle; do end_rollout $name 1; done
  start keeper "$ROLLCHECK" serve --all --namespace gitops --kubeconfig "$work/kubeconfig" --context member1 \
    --listen "${keeper#http://}"
  echo "[{\"targets\": [\"${keeper#http://}\"]}]" >"$work/gitops.json"
}

pipeline_step() { ROLLCHECK_URL=${URL:-$keeper} WAIT=${WAIT:-1s} "$root/deploy/gitops/await-verdict" "$@"; }

# post_sync_hook WORKLOADS: with the shell and the wget of the image.
post_sync_hook() {
  local script
  script=$(yq -r '.spec.template.spec.containers[0].command[2]' "$root/deploy/gitops/argocd-post-sync.yaml")
  ROLLCHECK_URL=${URL:-$keeper} WORKLOADS=$1 timeout 30 busybox sh -c "wget() { busybox wget \"\$@\"; }; $script"
}

# ends_with CODE COMMAND...
ends_with() {
  local code=0
  "${@:2}" || code=$?
  same $code "$1"
}

rollout_alerts() { promql 'group by (alertname, workload) (ALERTS{job="gitops", alertstate="firing"})'; }

test_gitops_recipes() {
  local pushed_at=$1 nobody=http://$address:19475
  check 'pipeline: a late caller gets the pass' ends_with 0 pipeline_step deploy/good v2 "$pushed_at"
  check 'pipeline: a stalled rollout fails' ends_with 1 pipeline_step deploy/stalled v2 "$pushed_at"
  check "pipeline: a replaced one does not get the next one's pass" ends_with 3 pipeline_step deploy/replaced v2 "$pushed_at"
  check 'pipeline: nor does an image that never came' ends_with 3 pipeline_step deploy/good v3 "$pushed_at"
  check 'pipeline: nor a later push of the same image' ends_with 3 pipeline_step deploy/good v2 $EPOCHSECONDS
  URL=$nobody check 'pipeline: no answer is no pass' ends_with 3 pipeline_step deploy/good v2 "$pushed_at"
  check 'pipeline: an unset variable is refused' ends_with 2 pipeline_step deploy/good '' "$pushed_at"

  check 'PostSync: the present revisions pass' ends_with 0 post_sync_hook 'deploy/good deploy/replaced'
  check 'PostSync: one stalled workload fails it' ends_with 1 post_sync_hook 'deploy/stalled deploy/good'
  URL=$nobody check 'PostSync: no answer is no pass' ends_with 1 post_sync_hook deploy/good
}

test_rollouts() {
  local -x JOB=gitops
  local watched_since=$EPOCHSECONDS name early_caller
  local all_marks='. == ["blue good 2", "blue replaced 2", "blue replaced 3", "blue stalled 2",
    "green good", "green replaced", "orange replaced", "red stalled"]'
  start_workers
  await 'the overview has every workload' gives '. == {all: 4}' overview Workloads
  check 'rollouts: none is marked before the first' gives '. == []' marks rollcheck-overview
  check 'rollouts: none is counted as failed' gives '. == {all: 0}' overview 'Latest rollout failed'

  WAIT=1m pipeline_step deploy/good v2 $watched_since >"$work/early-caller.log" 2>&1 &
  early_caller=$!
  for name in good stalled replaced; do begin_rollout $name 2; done
  await 'three are rolling out' gives '. == {all: 3}' overview 'Rolling out'
  check 'rollouts: the table shows them' \
    gives '. == {good: "ROLLING OUT", stalled: "ROLLING OUT", replaced: "ROLLING OUT", idle: "NO ROLLOUT YET"}' overview 'Latest rollout'
  check 'pipeline: an early caller is held' kill -0 $early_caller
  end_rollout good 2
  worker_is stalled 2 2 1 ProgressDeadlineExceeded
  begin_rollout replaced 3
  end_rollout replaced 3

  await 'each has its verdict' gives '. == {good: "PASS", stalled: "FAIL", replaced: "PASS", idle: "NO ROLLOUT YET"}' overview 'Latest rollout'
  check 'pipeline: the early caller gets the pass' wait $early_caller
  STEP=1 check 'rollouts: each is marked once, in its colour' gives "$all_marks" marks rollcheck-overview
  STEP=600 check 'rollouts: a long time range loses no verdict' \
    gives 'map(select(startswith("blue") | not)) == ["green good", "green replaced", "orange replaced", "red stalled"]' marks rollcheck-overview
  # The main dashboard's variable is empty for a prober with one workload, whose rollouts must be marked all the same.
  STEP=1 WORKLOAD='' check 'rollouts: the main dashboard marks them too' gives "$all_marks" marks rollcheck
  STEP=1 WORKLOAD=gitops/deployment/good check 'rollouts: or those of the chosen workload' gives '. == ["blue good 2", "green good"]' marks rollcheck
  check 'rollouts: none is left in progress' gives '. == {all: 0}' overview 'Rolling out'
  check 'rollouts: one has failed' gives '. == {all: 1}' overview 'Latest rollout failed'
  check 'rollouts: their counts' gives '. == {pass: 2, fail: 1, inconclusive: 1}' overview 'Rollouts in this time range'
  check 'rollouts: their timeline' gives '. == {good: "PASS", stalled: "FAIL", replaced: "PASS"}' overview 'Rollouts over time'
  check 'rollouts: no fault' gives '. == {api: 0, events: 0, notify: 0, selection: 0, state_dir: 0}' overview 'Faults of the prober'
  await 'the stall raises an alert' gives 'length > 0' rollout_alerts
  check 'rollouts: no alert but for the stall' gives 'keys == ["RollcheckRolloutFailed gitops/deployment/stalled"]' rollout_alerts
  curl -sSf -o "$work/metrics" "$keeper/metrics"
  check 'promtool check metrics (rollouts)' promtool check metrics <"$work/metrics"
  test_gitops_recipes $watched_since
}

test_rollout_files() {
  local rules=$root/grafana/prometheus dashboard=$dashboards/rollcheck-overview.json
  check 'promtool check rules (rollouts)' promtool check rules --lint-fatal "$rules/rollout-alerts.yml"
  check 'promtool test rules (rollouts)' promtool test rules "$rules/rollout-alerts.test.yml"
  jq -f "$here/restarted-prober.jq" "$dashboard" >"$work/restarted.test.yml"
  check 'a restart or a missed scrape neither adds a mark nor loses one' promtool test rules "$work/restarted.test.yml"
  check 'the overview type-checks' type_checks .
  check "the overview's panels do not overlap" same "$(misplaced_panels .)" '[]'
}
