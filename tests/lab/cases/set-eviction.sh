# shellcheck shell=bash
# An eviction passes with two replicas and a hook, and fails with one. A bystander that was broken is left out.
source "$SOURCES/harness/sets.sh"

routed pair 2
routed single 1 "$NO_PRESTOP"
routed broken 1 "$BAD_IMAGE"
kubectl wait --for condition=Available deployment/pair deployment/single --timeout 3m
HOST=pair.$HOST await_pods 2 "$(ingress_url)"
HOST=single.$HOST await_pods 1 "$(ingress_url)"
for name in pair single; do
  pod=$(pods_of $name | sed -n 1p)
  jq --null-input --arg name "$pod" '{apiVersion: "policy/v1", kind: "Eviction", metadata: {$name}}' >"$name.json"
  echo "kubectl create --raw /api/v1/namespaces/$CASE/pods/$pod/eviction --filename $name.json" >>evict.sh
done

exits 1 check --all --request-timeout "$REQUEST_TIMEOUT" -- sh -e evict.sh
reported 'workload("pair") | .verdict == "pass" and .errors == 0'
reported 'workload("single") | .verdict == "fail" and .errors > 0'
reported "[.steps[0].left_out[].workload] == [\"$CASE/deployment/broken\"]"
said 'deployment/single'
! grep -F -- --require-rollout "$RUN.txt" || die "a drill got advice about --require-rollout"
