# shellcheck shell=bash disable=SC2034,SC2154
# Whether serve levels off, on a real API server whose controller is played by hand. A shorter run has fewer rollouts,
# at the same pace of 500 in 20 minutes.
: "${seconds:=1200}"
count=200 rollouts=$((seconds * 500 / 1200)) rows=10 limit_mib=192
((rollouts >= rows)) || die "rollouts needs -s 24 or more"

# shellcheck source-path=SCRIPTDIR/..
source "$benches/servers/api-server.sh"

get() { curl -sSf --noproxy '*' "http://$exporter$1"; }
memory_mib() { awk -v field="$1:" '$1 == field { printf "%.1f", $2 / 1024 }' "/proc/$prober/status"; }
cpu_ticks() { awk '{ print $14 + $15 }' "/proc/$prober/stat"; }
finished() { get "/rollouts?limit=1000" | jq '[.rollouts[] | select(.kind == "rollout" and .verdict)]'; }
finished_count() { get /metrics | awk '/^rollcheck_rollouts_total/ { sum += $2 } END { print sum + 0 }'; }
watches_all() { same "$(get /metrics | grep -c '^rollcheck_verdict{.*"pass"} 1$')" $count; }
has_judged_all() { same "$(finished_count)" "$rollouts"; }

play() { create shop "include \"rollouts\"; $1"; }

# roll NUMBER: the workloads take turns.
roll() {
  local app=app$(($1 % count)) revision=$(($1 / count + 2))
  play "begun(\"$app\"; $revision)"
  sleep 1
  play "complete(\"$app\"; $revision)"
  kubernetes DELETE "/api/v1/namespaces/shop/pods?labelSelector=app=$app,pod-template-hash!=r$revision" >/dev/null
}

measure() {
  table_row "$((SECONDS - began)) s" "$1" "$(finished_count)" "$(get /metrics | grep -vc '^#')" "$(memory_mib VmRSS) MiB" \
    "$(du -sm "$work/records" | cut -f 1) MiB"
}

create shop "workloads($count; 2)"
# nginx stands in for every pod, so the one that its replies name is ignored.
start prober taskset -c "$CLIENT_CPU" "$ROLLCHECK" serve --all --namespace shop --kubeconfig "$work/kubeconfig" \
  -c "member1=$v1_only_url" --pod none --threads 1 --listen "$exporter" --state-dir "$work/records"
prober=$!
await 'serve watches every workload' watches_all

heading "$rollouts rollouts among $count workloads"
table_head Time Rollouts Records Series Memory 'State folder'
began=$SECONDS ticks_before=$(cpu_ticks)
for ((number = 0; number < rollouts; number++)); do
  ((number % (rollouts / rows))) || measure $number
  ((number != rollouts * 8 / 10)) || late_peak=$(memory_mib VmHWM)
  until ((SECONDS - began >= number * seconds / rollouts)); do sleep 0.2; done
  roll $number
done
await 'every rollout has its verdict' has_judged_all
measure "$rollouts"

peak=$(memory_mib VmHWM)
printf '\nPeak memory: %s MiB. Verdicts: %s.\n' "$peak" \
  "$(finished | jq -r 'group_by(.verdict) | map("\(length) \(.[0].verdict)") | join(", ")')"
printf 'CPU: %s of a core, over %s s.\n' \
  "$(calculate %.2f "($(cpu_ticks) - $ticks_before) / $(getconf CLK_TCK) / $((SECONDS - began))")" $((SECONDS - began))
same "$(finished | jq -c 'map(.verdict) | unique')" '["pass"]' ||
  die "a good rollout did not pass: $(finished | jq -c 'map(.reasons[]) | unique')"
((rollouts < 500 || ${peak%.*} * 100 <= ${late_peak%.*} * 105)) || die "memory still grew in the last fifth"
# Only the latest 1,000 records are kept.
same "$(finished | jq 'map([.workload, .revision]) | unique | length')" $((rollouts < 1000 ? rollouts : 1000)) ||
  die "a rollout lacks its record"
((${peak%.*} < limit_mib)) || die "that is over $limit_mib MiB"
