# shellcheck shell=bash
# With -w, every member that the binding names must have received the release.
source "$SOURCES/harness/workloads.sh"
source "$SOURCES/karmada/cluster-proxy.sh"

BINDING=apis/work.karmada.io/v1alpha2/namespaces/$CASE/resourcebindings/web-deployment

# deliver GENERATION MEMBER...: what Karmada does for a new generation of the template, if it reaches only these.
deliver() {
  local member
  deployment web "v$1" 1 ".metadata.generation = $1" | serve_object "apis/apps/v1/namespaces/$CASE/deployments/web"
  for member in "${@:2}"; do
    MEMBER=$member deploy web "v$1" 1 ".metadata.annotations[\"resourcetemplate.karmada.io/generation\"] = \"$1\""
  done
}

# gate CODE SETTLE FUNCTION...: calls the function while the wrapped command runs.
gate() {
  begin_command check -w "$CASE/deploy/web" --kubeconfig proxy/kubeconfig --karmada karmada-apiserver --settle "$2" \
    --request-timeout "$REQUEST_TIMEOUT"
  "${@:3}"
  end_command "$1"
}

# place STATUS MEMBER...
place() {
  jq --null-input "{spec: {clusters: [{name: \$ARGS.positional[]}]}, status: $1}" --args "${@:2}" | serve_object "$BINDING"
}

# The placement moves from member2 to member3, which gets the workload only afterwards.
move() {
  place '{}' member1 member3
  deliver 3 member3
  MEMBER=member3 expose 1
  await 'word of the member that left' said 'member2 has left the placement'
  await 'word of the member that joined' said 'member3 has joined the placement'
}

start_cluster_proxy
place '{}' member1 member2
deliver 1 member1 member2
MEMBER=member1 expose 1
MEMBER=member2 expose 1

gate 0 5m deliver 2 member1 member2
reported '[cluster | [.name, .rollout.state]] == [["member1", "complete"], ["member2", "complete"]]'

gate 1 40s deliver 3 member1
reported 'cluster("member1") | .verdict == "pass"'
reported 'cluster("member2") | .rollout.state == "stalled" and (.reasons[0] | test("has not received"))'

gate 0 5m move
reported '[cluster | .name] | sort == ["member1", "member2", "member3"]'
reported 'cluster("member3") | .requests > .errors'
reported 'cluster("member2") | any(.warnings[]; test("left"))'

gate 1 5m place '{conditions: [{type: "Scheduled", status: "False", reason: "Unschedulable"}]}' member1 member3
reported '[cluster | .reasons[0] | test("Unschedulable")] == [true, true]'
