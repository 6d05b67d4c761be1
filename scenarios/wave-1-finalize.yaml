# yaml-language-server: $schema=schema.json
# Karmada tutorial, wave demo 1: shift member1 to v2 in three waves, then release it everywhere.
# Delete the base app and start from `kubectl apply -f wave/http-probe-app-wave-base.yaml`, with TUTORIAL
# set to the tutorial's folder of manifests (see deploy/karmada/README.md).
version: 1
host: http-probe.local
clusters: {member1: 8090, member2: 8091, member3: 8092}

steps:
  - name: baseline
    expect: v1

  # One wave a call, with no pause: the verdict decides when the next one starts.
  - name: 25% on member1
    run: cd "$TUTORIAL" && ./wave-rollout.sh start member1 25 --wait 0
    expect:
      member1: {v1: 4, v2: 2} # 25% of six pods rounds up to two
      "*": v1

  - name: 50% on member1
    run: cd "$TUTORIAL" && ./wave-rollout.sh start member1 50 --wait 0
    expect:
      member1: {v1: 3, v2: 3}
      "*": v1

  - name: 100% on member1
    run: cd "$TUTORIAL" && ./wave-rollout.sh start member1 100 --wait 0
    expect: {member1: v2, "*": v1}

  - name: finalize
    run: cd "$TUTORIAL" && ./wave-rollout.sh finalize
    expect: v2

fail_fast: true
rollback: cd "$TUTORIAL" && ./wave-rollout.sh abort member1
