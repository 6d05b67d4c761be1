# shellcheck shell=bash
# deploy/job's three probers leave reports whose merged count equals Traefik's own.
source "$SOURCES/harness/prelude.sh"
source "$SOURCES/harness/overlay.sh"

forwarded() { metric "$(ingress_url):9000/metrics" traefik_service_requests_total "service=\"$CASE-"; }

# The kubelet starts each prober when it likes.
favour_the_probers() {
  local pid
  while sleep 0.5; do
    for pid in $(pgrep --full 'check --file /etc/rollcheck/'); do favour_probing "$pid"; done
  done
}

deploy_four_and_two
favour_the_probers &
before=$(forwarded)
apply_with_settings job <<YAML
clusters: {local: "$(ingress_url)"}
host: $HOST
request_timeout: $REQUEST_TIMEOUT
expect: v1=4,v2=2
YAML

"$REPOSITORY/deploy/job/collect" reports
exits 0 report reports/*.json
reported '[.probers[] | select(.verdict == "pass").name] | sort == ["rollcheck-0", "rollcheck-1", "rollcheck-2"]'
reported "cluster | .errors == 0 and .requests == $(($(forwarded) - before))"
