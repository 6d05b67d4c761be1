# shellcheck shell=bash
# --service alone finds 4:2, behind a balancer that picks per request and one that picks per connection.
source "$SOURCES/harness/prelude.sh"

deploy_four_and_two
exits 0 check "${TARGET[@]}" --service "$SERVICE"
reported 'cluster | expects("v1"; 4 / 6) and expects("v2"; 2 / 6) and (.pods | length == 6) and causes == []'

node_port=http://$(node_ip "$MEMBER"):$(kubectl get service "$SERVICE" -o 'jsonpath={.spec.ports[0].nodePort}')
await_pods 6 "$node_port"
exits 0 check --cluster "$MEMBER=$node_port" --rate 200 --service "$SERVICE" \
  --request-timeout "$REQUEST_TIMEOUT"
reported 'cluster | expects("v1"; 4 / 6) and expects("v2"; 2 / 6) and (.pods | length == 6) and causes == []'

# With --expect, both must hold.
exits 1 check "${TARGET[@]}" --service "$SERVICE" --expect v1=3,v2=3

kubectl patch service "$SERVICE" --patch '{"spec": {"sessionAffinity": "ClientIP"}}'
await 'kube-proxy to apply the affinity' replies_are "$node_port" 30 'map(.hostname) | unique | length == 1'
exits 1 check --cluster "$MEMBER=$node_port" --rate 200 --service "$SERVICE" \
  --request-timeout "$REQUEST_TIMEOUT"
reported 'cluster | .errors == 0 and has_hint("one_pod")'
said '[Aa]ffinity'
