# shellcheck shell=bash
# Five causes of a time with no ready pod.
source "$SOURCES/harness/lagging.sh"

SLOW_START="$CONTAINER.readinessProbe.initialDelaySeconds = 3"
deploy web v1 2 "$(sleeping 4) | $SLOW_START | .spec.strategy = {type: \"Recreate\"}"
start_balancer 1
is_steady
rolls 1
hinted total_gap Recreate
patch_cures

probes 1 -- kubectl delete pods --all
hinted total_gap 'All pods were deleted at once'

kubectl patch "$WORKLOAD" --patch 'spec: {replicas: 1, strategy: {rollingUpdate: {maxUnavailable: 1}}}'
is_steady
rolls 1
hinted total_gap 'maxUnavailable lets the last pod stop'
patch_cures

probes 1 -- kubectl delete pods --all
hinted total_gap 'The only pod was deleted'
kubectl patch "$WORKLOAD" --patch "$(shown_patch)"
is_steady
probes 0 -- kubectl delete pod "$(kubectl get pods --output 'jsonpath={.items[0].metadata.name}')"

kubectl delete "$WORKLOAD" --cascade=foreground
WORKLOAD=statefulset/web
deploy web v1 1 "$(sleeping 4) | $SLOW_START | $AS_STATEFUL_SET"
is_steady
rolls 1
hinted total_gap 'this has one'
patch_cures
