# shellcheck shell=bash disable=SC2034,SC2154
# What a set of idle workloads costs, on a real API server whose audit log counts the calls.
: "${seconds:=20}"
count=200 idle_rate=2
need hey

# shellcheck source-path=SCRIPTDIR/..
source "$benches/servers/api-server.sh"

# measure NAMESPACE PODS FLAG...: nginx stands in for every pod, so the one that its replies name is ignored.
measure() {
  local before
  before=$(wc -l <"$work/audit.log")
  pinned_check --kubeconfig "$work/kubeconfig" --namespace "$1" -c "member1=$v1_only_url" --pod none --duration "${seconds}s" "${@:3}"
  table_row "\`${*:3}\`" "$(from_report '.clusters | length')" "$2" "$(from_report '[.clusters[].requests] | add')" \
    $(($(wc -l <"$work/audit.log") - before)) "$(cpu_seconds) s" "$(peak_mib) MiB"
}

create one 'workloads(1; 2)'
create many "workloads($count; 2)"
create crowded "workloads($count; 20)"

heading "$count idle workloads at $idle_rate requests a second each, for $seconds s"
table_head Selection Workloads Pods Requests 'API calls' CPU 'Peak memory'
measure one 2 -w deploy/app0
measure one 2 --all
measure many $((count * 2)) --all
measure crowded $((count * 20)) --all

# hey's workers all send at the same moments, so the more it has, the less often it wakes.
for workers in 4 $count; do
  pinned hey -cpus 1 -c "$workers" -q $((count * idle_rate / workers)) -z "${seconds}s" "$v1_only_url"
  table_row "hey, $workers workers" '' '' "$(awk '$1 == "[200]" { print $2 }' "$work/out")" '' "$(cpu_seconds) s" "$(peak_mib) MiB"
done
