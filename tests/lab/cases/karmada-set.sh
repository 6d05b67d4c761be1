# shellcheck shell=bash
# A set is selected on Karmada's control plane, and gains the member that a new workload is placed in. The same
# workloads are then a set across two contexts, in `serve`.
source "$SOURCES/harness/sets.sh"
source "$SOURCES/karmada/cluster-proxy.sh"

DELIVERED='.metadata.annotations["resourcetemplate.karmada.io/generation"] = "1"'

# place NAME MEMBER: the template and its binding, on the control plane.
place() {
  MEMBER=member3 deploy "$1" v1 0
  jq --null-input --arg name "$1-deployment" --arg member "$2" '{
    apiVersion: "work.karmada.io/v1alpha2", kind: "ResourceBinding", metadata: {$name},
    spec: {clusters: [{name: $member}]}, status: {schedulerObservedGeneration: 1}}' | MEMBER=member3 on_member create --filename -
}

jq --null-input '{
  apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata: {name: "resourcebindings.work.karmada.io"},
  spec: {group: "work.karmada.io", scope: "Namespaced", names: {kind: "ResourceBinding", plural: "resourcebindings"}, versions: [{
    name: "v1alpha2", served: true, storage: true,
    schema: {openAPIV3Schema: {type: "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}' |
  MEMBER=member3 on_member apply --filename -
MEMBER=member3 on_member wait --for condition=Established crd/resourcebindings.work.karmada.io
TEMPLATES_IN=member3 start_cluster_proxy
place web member1
MEMBER=member1 deploy web v1 1 "$DELIVERED"
MEMBER=member1 expose 1

begin_command check --all --namespace "$CASE" --kubeconfig proxy/kubeconfig --karmada karmada-apiserver \
  --request-timeout "$REQUEST_TIMEOUT"
place worker member2
MEMBER=member2 deploy worker v1 1 "$DELIVERED"
end_command 0
reported "[cluster | [.name, .coverage]] == [
  [\"member1/$CASE/deployment/web\", \"traffic\"], [\"member2/$CASE/deployment/worker\", \"rollout_only\"]]"

listener=127.0.0.1:19473
rollcheck serve --all --context member1 --context member2 --request-timeout "$REQUEST_TIMEOUT" --listen $listener &
await 'serve to listen' curl --silent --fail "$listener/healthz"
curl --silent --fail "$listener/verdict?workload=deploy/worker&wait=1m" | tee verdict.json |
  jq --exit-status '[.verdict, .clusters[].cluster] == ["pass", "member2"]'
curl --silent --fail "$listener/verdict?wait=1m" | jq --exit-status '[.verdict, (.clusters | length)] == ["pass", 2]'
