# yaml-language-server: $schema=schema.json
# Karmada tutorial, canary demo 1: try v2 on member1, promote it there, then release it everywhere.
# Start from `kubectl apply -f base/http-probe-app.yaml`, with TUTORIAL set to the
# tutorial's folder of manifests (see deploy/karmada/README.md).
version: 1
host: http-probe.local
clusters: {member1: 8090, member2: 8091, member3: 8092}

steps:
  - name: baseline
    expect: v1

  - name: canary on member1
    run: kubectl apply -f "$TUTORIAL/canary/http-probe-app-canary-member1.yaml"
    expect:
      member1: {v1: 2, v2: 1}
      "*": v1 # one v2 reply from another cluster fails the step

  - name: promote member1
    run: kubectl apply -f "$TUTORIAL/canary/http-probe-promote-override-member1.yaml"
    expect: {member1: v2, "*": v1}

  - name: finalize
    run: |
      set -e
      kubectl apply -f "$TUTORIAL/base/http-probe-app-v2.yaml"
      kubectl delete overridepolicy http-probe-promote-override
      kubectl delete -f "$TUTORIAL/canary/http-probe-app-canary-member1.yaml"
    expect: v2

fail_fast: true
rollback: |
  kubectl apply -f "$TUTORIAL/base/http-probe-app.yaml"
  kubectl delete --ignore-not-found overridepolicy http-probe-promote-override
  kubectl delete --ignore-not-found -f "$TUTORIAL/canary/http-probe-app-canary-member1.yaml"
