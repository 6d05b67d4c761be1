# shellcheck shell=bash disable=SC2016
# With storage, records outlive `kill -9`, and a rollout that serve did not watch whole is inconclusive.
# The chart has the scope `cluster`, narrowed to this case's workloads.
source "$SOURCES/harness/installed.sh"

# worker NAME BUILD [EDIT]
worker() { deploy "$1" "$2" 1 "$AS_WORKER | .metadata.labels.case = \"$CASE\" | ${3:-.}"; }

# The lab has no provisioner. A local volume, unlike a hostPath, is handed to the pod's group.
mkdir records
volume=$CASE-$EPOCHSECONDS
kubectl create --filename - <<YAML
apiVersion: v1
kind: PersistentVolume
metadata: {name: $volume}
spec:
  storageClassName: $volume
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: $PWD/records}
  nodeAffinity:
    required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}
YAML

for name in before during unseen; do worker $name v1; done
kubectl wait --for condition=Available deployment --all --timeout 3m
allow_restricted_pods
install_rollcheck --set "scope=cluster,settings.selector=case=$CASE,storage.enabled=true,storage.className=$volume"
allow_any_pod
for name in before during unseen; do await "serve to watch $name" is_watched $name; done

worker before v2
judged before 2 pass
cp before.json before-the-kill.json

# Its new pod is not available until the case says so.
worker during v2 '.spec.minReadySeconds = 300'
await "its rollout to begin" record during 2
kill -9 "$(own_pid)"
# Not by its exit code, which is lost if the kubelet removes the dead container at once.
await "the restart" own_container '.restartCount == 1 and .ready'
await "serve to answer" get /healthz
worker during v2
judged during 2 inconclusive

kubectl scale deployment/rollcheck --replicas 0
kubectl wait --for delete pod --selector app.kubernetes.io/name=rollcheck --timeout 1m
worker unseen v2
kubectl rollout status deployment/unseen --timeout 3m
echo '{"cut off' >records/damaged.json
kubectl scale deployment/rollcheck --replicas 1
judged unseen 2 inconclusive
metric_is 1 "$SERVE/metrics" rollcheck_faults_total 'cause="state_dir"'
metric_is 0 "$SERVE/metrics" rollcheck_faults_total 'cause="api"'

judged before 2 pass
holds '. == $earlier[0]' --slurpfile earlier before-the-kill.json <before.json
get /rollouts | holds '[.rollouts[].verdict] | sort == ["inconclusive", "inconclusive", "pass"]'
for id in $(get /rollouts | jq --raw-output '.rollouts[].id'); do
  get "/rollouts/$id.html" >"$id.html"
  code=0
  rollcheck report "records/$id.json" || code=$?
  holds '.verdict == {"0": "pass", "3": "inconclusive"}[$code]' --arg code $code <"records/$id.json"
done
get "/verdict?workload=$CASE/deploy/before&rollout=current" | holds '.verdict == "pass"'
get "/verdict?workload=$CASE/deploy/unseen&rollout=current" | holds '.verdict == "inconclusive"'
helm uninstall rollcheck
