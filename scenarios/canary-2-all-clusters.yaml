# yaml-language-server: $schema=schema.json
# Karmada tutorial, canary demo 2: a canary in every cluster, promoted one cluster at a time.
# Start from `kubectl apply -f base/http-probe-app.yaml`, with TUTORIAL set to the
# tutorial's folder of manifests (see deploy/karmada/README.md).
version: 1
host: http-probe.local
clusters: {member1: 8090, member2: 8091, member3: 8092}

steps:
  - name: baseline
    expect: v1

  - name: canary everywhere
    run: kubectl apply -f "$TUTORIAL/canary/http-probe-app-canary-all.yaml"
    expect: v1=2,v2=1 # each cluster is judged on its own

  - name: promote member1
    run: kubectl apply -f "$TUTORIAL/canary/http-probe-promote-override-member1.yaml"
    expect:
      member1: v2
      "*": {v1: 2, v2: 1}

  - name: promote member2
    run: kubectl apply -f "$TUTORIAL/canary/http-probe-promote-override-member1-member2.yaml"
    expect:
      member3: {v1: 2, v2: 1}
      "*": v2

  - name: promote member3
    run: kubectl apply -f "$TUTORIAL/canary/http-probe-promote-override-all.yaml"
    expect: v2

  - name: finalize
    run: |
      set -e
      kubectl apply -f "$TUTORIAL/base/http-probe-app-v2.yaml"
      kubectl delete overridepolicy http-probe-promote-override
      kubectl delete -f "$TUTORIAL/canary/http-probe-app-canary-all.yaml"
    expect: v2
    duration: 10s # the split does not change, so keep probing while the canaries stop

fail_fast: true
rollback: |
  kubectl apply -f "$TUTORIAL/base/http-probe-app.yaml"
  kubectl delete --ignore-not-found overridepolicy http-probe-promote-override
  kubectl delete --ignore-not-found -f "$TUTORIAL/canary/http-probe-app-canary-all.yaml"
