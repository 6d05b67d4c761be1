# yaml-language-server: $schema=schema.json
# Karmada tutorial, canary demo 3: canaries on two clusters, a promotion and its rollback on one.
# member3 must serve only v1 at every step.
# Start from `kubectl apply -f base/http-probe-app.yaml`, with TUTORIAL set to the
# tutorial's folder of manifests (see deploy/karmada/README.md).
version: 1
host: http-probe.local
clusters: {member1: 8090, member2: 8091, member3: 8092}

steps:
  - name: baseline
    expect: v1

  - name: canaries on member1 and member2
    run: |
      set -e
      kubectl apply -f "$TUTORIAL/canary/http-probe-app-canary-member1.yaml"
      kubectl apply -f "$TUTORIAL/canary/http-probe-app-canary-member2.yaml"
    expect: &two-canaries
      member1: {v1: 2, v2: 1}
      member2: {v1: 2, v2: 1}
      member3: v1

  - name: remove the canary from member2
    run: kubectl delete -f "$TUTORIAL/canary/http-probe-app-canary-member2.yaml"
    expect:
      member1: {v1: 2, v2: 1}
      "*": v1

  - name: restore the canary on member2
    run: kubectl apply -f "$TUTORIAL/canary/http-probe-app-canary-member2.yaml"
    expect: *two-canaries

  - name: promote member2
    run: kubectl apply -f "$TUTORIAL/canary/http-probe-promote-override-member2.yaml"
    expect:
      member1: {v1: 2, v2: 1}
      member2: v2
      member3: v1

  - name: roll back member2
    run: kubectl delete overridepolicy http-probe-promote-override
    expect: *two-canaries

  - name: remove both canaries
    run: |
      set -e
      kubectl delete -f "$TUTORIAL/canary/http-probe-app-canary-member1.yaml"
      kubectl delete -f "$TUTORIAL/canary/http-probe-app-canary-member2.yaml"
    expect: v1

fail_fast: true
rollback: |
  kubectl delete --ignore-not-found overridepolicy http-probe-promote-override
  kubectl delete --ignore-not-found -f "$TUTORIAL/canary/http-probe-app-canary-member1.yaml"
  kubectl delete --ignore-not-found -f "$TUTORIAL/canary/http-probe-app-canary-member2.yaml"
