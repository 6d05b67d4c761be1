# shellcheck shell=bash disable=SC2034 # the variables are for the cases
# A HAProxy on the node that follows the Service's endpoints late, and never retries. The app's / names no pod.
source "$SOURCES/harness/workloads.sh"

BALANCER_PORT=$((20000 + 2 * ($(cksum <<<"$CASE" | cut -d ' ' -f 1) % 4000)))
BALANCER=$(node_ip "$MEMBER"):$BALANCER_PORT
WORKLOAD=deployment/web

sleeping() { echo "$CONTAINER.lifecycle.preStop = {sleep: {seconds: $1}}"; }
running() { echo "$CONTAINER.lifecycle.preStop = {exec: {command: (\"$*\" | split(\" \"))}}"; }

# start_balancer SECONDS: adds the Service, and the balancer that is that late. It has a server for each pod address.
start_balancer() {
  LAG=$1
  kubectl create service clusterip web --tcp 80:8080 --dry-run=client --output json |
    jq '.spec.selector = {app: "http-probe-app"}' | kubectl apply --filename -
  {
    cat <<CONFIG
global
  maxconn 2000
  nbthread 1
  stats socket ipv4@${BALANCER%:*}:$((BALANCER_PORT + 1)) level admin
listen web
  mode http
  bind $BALANCER
  balance roundrobin
  retries 0
  timeout connect 1s
  timeout client 1m
  timeout server 1m
  http-request return status 401 if { path /private }
CONFIG
    for host in {2..254}; do echo "  server 10.244.0.$host 10.244.0.$host:8080 disabled"; done
  } >haproxy.cfg
  nsenter --target "$(<"$STATE/$MEMBER/pid-in-hub")" --net chrt --rr 1 haproxy -db -f "$PWD/haproxy.cfg" >haproxy.log 2>&1 &
  await HAProxy tell_balancer 'show info'
  watch_with '[.endpoints[]? | select(.conditions.ready).addresses[0]] | join(" ")' \
    endpointslices --selector kubernetes.io/service-name=web | follow_endpoints &
  watch_with 'select(.metadata.deletionTimestamp) | {told: now, address: .status.podIP} | tojson' pods >stops.json &
}

# watch_with FILTER ARGUMENT...: with priority, as a busy machine would add to the lag. For the background
# only: kubectl takes the job's place, so that the case's end ends it.
watch_with() {
  exec chrt --rr 1 kubectl get "${@:2}" --watch --output json > >(exec chrt --rr 1 jq --unbuffered --raw-output "$1")
}

# The longest time from a pod's stop until HAProxy was told, in milliseconds. The endpoints lag a little too.
true_lag() {
  jq --slurp 'group_by(.address) | map((map(.dropped // empty) | min) as $dropped | select($dropped)
    | $dropped - (map(.told // empty) | min)) | max * 1000' stops.json drops.json
}

tell_balancer() { echo "$1" >"/dev/tcp/${BALANCER%:*}/$((BALANCER_PORT + 1))"; }

# Reads the ready addresses, a line for each change, and passes on each difference after the lag.
follow_endpoints() {
  local before=' ' now address
  chrt --rr --pid 1 "$BASHPID"
  while read -r now; do
    for address in $now; do
      [[ $before == *" $address "* ]] || later enable "$address" &
    done
    for address in $before; do
      [[ " $now " == *" $address "* ]] || later disable "$address" &
    done
    before=" $now "
  done
}

later() {
  sleep "$LAG"
  tell_balancer "$1 server web/$2"
  [[ $1 == enable ]] || echo "{\"dropped\": $EPOCHREALTIME, \"address\": \"$2\"}" >>drops.json
}

# is_steady: waits until the workload has only its present pods, and the balancer has only those.
is_steady() {
  kubectl rollout status "$WORKLOAD" --timeout 3m
  await "the old pods to go" has_no_stopping_pod
  sleep $((LAG + 2))
}

# probes CODE ARGUMENT...: checks the workload through the balancer.
probes() { exits "$1" check -w "$WORKLOAD" "http://$BALANCER/" "${@:2}"; }

# rolls CODE: a rollout of the same settings.
rolls() { probes "$1" -- kubectl set env "$WORKLOAD" "RELEASE=$RUN"; }

hinted() { reported "cluster | causes == [\"$1\"] and (.hints[0].message | test(\"$2\"))"; }

# The patch as the text report shows it: `fix spec: {...}`, or `fix NAME: spec: {...}` with several targets.
shown_patch() { sed --quiet --regexp-extended 's/^fix ([^{]*: )?(spec: \{)/\2/p' "$RUN.txt"; }

# patch_cures: with the latest hint's patch, the next rollout passes.
patch_cures() {
  kubectl patch "$WORKLOAD" --patch "$(shown_patch)"
  is_steady
  rolls 0
}

# measures_and_cures LAG EDIT CAUSE: the first run measures the lag, the release of its patch is left in place,
# and the rollout after that passes.
measures_and_cures() {
  deploy web v1 3 "$2"
  start_balancer "$1"
  is_steady
  rolls 1
  hinted "$3" 'requests kept reaching stopping pods'
  reported "cluster | .pods == {} and .drain.stops == 3 and (.drain.lag_ms - $(true_lag) | fabs) < 1500"
  echo "the true lag was $(true_lag) ms"

  local patch
  patch=$(jq --compact-output '.steps[0].clusters[0].hints[0].patch' "$RUN.json")
  is_steady
  probes 1 --fail-fast --rollback "kubectl rollout undo $WORKLOAD" -- kubectl patch "$WORKLOAD" --patch "$patch"
  hinted "$3" 'This release adds the cure'
  reported '.rollback == null and (cluster | .rollout.state == "complete")'

  is_steady
  rolls 0
  reported 'cluster | .drain.stops == 3 and .drain.suggested == null'
}
