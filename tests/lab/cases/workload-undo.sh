# shellcheck shell=bash
# An undo with Recreate leaves the Deployment's condition naming the revision before. Its new pod must stay up too.
source "$SOURCES/harness/workloads.sh"

# worker SCRIPT: an edit for `deploy`.
worker() {
  echo ".spec.strategy = {type: \"Recreate\"} | .spec.template.spec.terminationGracePeriodSeconds = 1
    | $CONTAINER = {name: \"worker\", image: \"localhost/pause:lab\", command: [\"sh\", \"-c\", \"$1\"]}"
}

for script in 'sleep 8; exit 7' 'sleep 600'; do
  deploy worker v1 1 "$(worker "$script")"
  kubectl rollout status deploy/worker --timeout 3m
done
exits 1 check -w deploy/worker --settle 1m -- kubectl rollout undo deploy/worker
said 'did not stay up after it was ready: container worker exited with code 7'
