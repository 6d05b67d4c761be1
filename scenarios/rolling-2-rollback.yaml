# yaml-language-server: $schema=schema.json
# Karmada tutorial, rolling demo 2: upgrade member1 in place, then take it back.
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

  - name: roll back member1
    run: kubectl delete overridepolicy http-probe-rolling-upgrade
    expect: v1

fail_fast: true
rollback: kubectl delete --ignore-not-found overridepolicy http-probe-rolling-upgrade
