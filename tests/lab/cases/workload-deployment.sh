# shellcheck shell=bash
# -w follows a Deployment to its end: a clean update, a command that changes nothing, and a bad image.
source "$SOURCES/harness/workloads.sh"

deploy web v1 2
expose 2
updates_cleanly deploy/web

exits 0 check -w deploy/web -- true
reported 'cluster | .rollout.state == "unchanged" and any(.warnings[]; test("--require-rollout"))'
exits 1 check -w deploy/web --require-rollout --settle 2s

deployment web v1 2 "$BAD_IMAGE | .spec.progressDeadlineSeconds = 10" >bad.json
# The deadline may pass before the kubelet has said why, so the command waits for the kubelet.
exits 1 check -w deploy/web -- sh -ec 'kubectl apply --filename bad.json
  timeout 3m sh -c "until kubectl get pods | grep ErrImageNeverPull; do sleep 1; done" >/dev/null'
reported 'cluster | .errors == 0 and .rollout.state == "stalled"'
reported 'cluster | .reasons[0] | test("ProgressDeadlineExceeded") and test("ErrImageNeverPull")'
said 'waiting.*ErrImageNeverPull'
kubectl get deploy/web --output json >given-up.json # says when, for whoever reads the logs

exits 0 check -w deploy/web -- kubectl rollout undo deploy/web
