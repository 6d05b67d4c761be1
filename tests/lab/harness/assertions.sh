# shellcheck shell=bash
# Runs rollcheck and checks what it reports. Each assertion is about the latest run, whose report
# and output are kept in the case's folder as N.json and N.txt.

source "$SOURCES/harness/priority.sh"

RUN=0

# exits CODE SUBCOMMAND ARGUMENT...
exits() {
  begin "${@:2}"
  ends_with "$1"
}

# begin SUBCOMMAND ARGUMENT...: starts rollcheck, for a case that acts while it runs.
begin() {
  RUN=$((RUN + 1))
  echo "\$ rollcheck $*"
  : >"$RUN.txt"
  rollcheck "$1" --json "$PWD/$RUN.json" "${@:2}" >>"$RUN.txt" 2>&1 &
  RUNNING=$!
  favour_probing "$RUNNING"
}

ends_with() {
  local code=0
  wait "$RUNNING" || code=$?
  cat "$RUN.txt"
  ((code == $1)) || die "rollcheck exited with $code, not $1"
}

# begin_command SUBCOMMAND ARGUMENT...: like `begin`, with a command that lasts until `end_command CODE`.
begin_command() {
  rm -f started finished
  begin "$@" -- sh -c 'touch started; until [ -e finished ]; do sleep 0.1; done'
  await 'the command to start' test -e started
}

end_command() {
  touch finished
  ends_with "$1"
}

is_still_running() {
  kill -0 "$RUNNING" 2>/dev/null || die "rollcheck ended early: $(<"$RUN.txt")"
}

# reported FILTER: the jq filter is true of the report. See report.jq for its shorthands.
reported() {
  jq --exit-status -L "$SOURCES/harness" "include \"report\"; [$1] == [true]" "$RUN.json" >/dev/null ||
    die "not true of $PWD/$RUN.json: $1"
}

# said PATTERN: a line of the output matches the extended regular expression.
said() { grep -qE -- "$1" "$RUN.txt" || die "no line of $PWD/$RUN.txt matches: $1"; }

# metric URL NAME LABEL...: the sum of the series that have all those labels, or null.
metric() {
  curl --silent --show-error --fail --max-time 5 "$1" | jq --null-input --raw-input --arg name "$2{" '
    [inputs | select(startswith($name) and ([contains($ARGS.positional[])] | all)) | split(" ")[-1] | tonumber]
    | add' --args "${@:3}"
}

# metric_is VALUE URL NAME LABEL...
metric_is() {
  local value
  value=$(metric "${@:2}")
  [[ $value == "$1" ]] || die "${*:3} is $value, not $1"
}
