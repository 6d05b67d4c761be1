# shellcheck shell=bash disable=SC2154
# Counting checks, waiting, and starting and stopping servers.

passed=0 failed=0 servers=()

# A loopback address of this run's own, so that fixed ports do not clash.
# shellcheck disable=SC2034
address=127.78.$(($$ / 250 % 250)).$(($$ % 250 + 1))
export no_proxy='*'

need() {
  local program
  for program; do
    type -P "$program" >/dev/null || { echo "error: $program is not installed; see grafana/README.md" >&2 && exit 1; }
  done
}

# check DESCRIPTION COMMAND...: shows the command's output only if it fails.
check() {
  if "${@:2}" >"$work/output" 2>&1; then
    passed=$((passed + 1))
    echo "ok    $1"
  else
    failed=$((failed + 1))
    echo "FAIL  $1"
    sed 's/^/      /' "$work/output"
  fi
}

# await DESCRIPTION COMMAND...: ends the run if the command does not succeed within a minute.
await() {
  local deadline=$((SECONDS + 60))
  until "${@:2}" >"$work/output" 2>&1; do
    if ((SECONDS > deadline)); then
      echo "FAIL  timed out waiting until $1"
      sed 's/^/      /' "$work/output"
      exit 1
    fi
    sleep 0.5
  done
}

# same ACTUAL EXPECTED
same() { [[ $1 == "$2" ]] || { echo "got $1, expected $2" && false; }; }

# start NAME COMMAND...
start() {
  "${@:2}" >"$work/$1.log" 2>&1 &
  servers+=($!)
}

finish() {
  [[ ${reached_end:-} ]] || { failed=$((failed + 1)) && echo "FAIL  the run ended early"; }
  # Their state is thrown away, and the API server takes a minute to stop politely.
  { ((${#servers[@]} == 0)) || kill -KILL "${servers[@]}" || true; wait; } 2>/dev/null
  if ((failed)); then echo "Logs are in $work"; else rm -rf "$work"; fi
  echo "$passed passed, $failed failed"
  exit $((failed > 0))
}
