# shellcheck shell=bash disable=SC2034,SC2154
: "${rounds:=5}" "${seconds:=3}"
url=$plain_url

scrape() { taskset -c "$SERVER_CPU" curl -sf --noproxy '*' "$@"; }

run_rollcheck+scrapes() {
  rm -f "$work/metrics"
  (
    sleep 0.5
    while scrape "http://$exporter/metrics" >>"$work/metrics"; do sleep 1; done
  ) >/dev/null &
  run_rollcheck --listen "$exporter"
  wait $!
  grep -q '^rollcheck_responses_total' "$work/metrics" || die "no scrape succeeded"
}

heading 'Scraping /metrics every second'
compare rollcheck+scrapes rollcheck

# Rounds vary by more than a scrape costs, so that cost is also measured alone.
cpu_ticks() { awk '{ print $14 + $15 }' "/proc/$1/stat"; }
scrapes=2000
taskset -c "$CLIENT_CPU" "$ROLLCHECK" serve -c "bench=$url" --expect v1=4,v2=2 --threads 1 --listen "$exporter" 2>"$work/err" &
prober=$!
await_url "http://$exporter/healthz"
sleep "$seconds"
before=$(cpu_ticks $prober)
scrape -H 'Connection: close' "http://$exporter/metrics?[1-$scrapes]" >/dev/null
each="($(cpu_ticks $prober) - $before) / $(getconf CLK_TCK) / $scrapes"

echo
table_head 'Scrapes of serve, back to back' 'CPU per scrape' 'Share of a core at one a second'
table_row $scrapes "$(calculate '%.0f µs' "$each * 1e6")" "$(calculate '%.3f%%' "$each * 100")"
