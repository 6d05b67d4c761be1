# yaml-language-server: $schema=schema.json
# Karmada tutorial, rolling demo 1: replace the pods in place, one cluster at a time.
# Start from `kubectl apply -f base/http-probe-app.yaml`, with TUTORIAL set to the
# tutorial's folder of manifests (see deploy/karmada/README.md).
version: 1
host: http-probe.local
clusters: {member1: 8090, member2: 8091, member3: 8092}

steps:
  - name: baseline
    expect: v1

  - name: upgrade member1
    run: kubectl apply -f "$TUTORIAL/rolling-upgrade/http-probe-rolling-upgrade-member1.yaml"
    expect: {member1: v2, "*": v1}

  - name: upgrade member2
    run: kubectl apply -f "$TUTORIAL/rolling-upgrade/http-probe-rolling-upgrade-member1-member2.yaml"
    expect: {member3: v1, "*": v2}

  - name: upgrade member3
    run: kubectl apply -f "$TUTORIAL/rolling-upgrade/http-probe-rolling-upgrade-all.yaml"
    expect: v2

  # No pod should restart here, so rollcheck warns that the split already held.
  - name: finalize
    run: |
      set -e
      kubectl apply -f "$TUTORIAL/base/http-probe-app-v2.yaml"
      kubectl delete overridepolicy http-probe-rolling-upgrade
    expect: v2

fail_fast: true
rollback: |
  kubectl apply -f "$TUTORIAL/base/http-probe-app.yaml"
  kubectl delete --ignore-not-found overridepolicy http-probe-rolling-upgrade
