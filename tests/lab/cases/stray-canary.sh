# shellcheck shell=bash
# The converse of the demos: a canary that also lands where it should not fails that cluster alone.
source "$SOURCES/karmada/demo.sh"

start_from base/http-probe-app.yaml 2
begin_command check "${TARGET[@]}" --expect member1:v1=2,v2=1 --expect member2:v1=2,v2=1 --expect v1 --settle 40s
"$TUTORIAL/kubectl" apply -f canary/http-probe-app-canary-all.yaml
# member3 meets its expectation until its canary is up, so the command lasts until then.
for member in "${MEMBERS[@]}"; do await_pods 3 "$(MEMBER=$member ingress_url)"; done
end_command 1
reported '[cluster | .verdict] == ["pass", "pass", "fail"]'
reported 'cluster("member3") | .errors == 0 and .labels.v2.count > 0'
