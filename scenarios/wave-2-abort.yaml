# yaml-language-server: $schema=schema.json
# Karmada tutorial, wave demo 2: shift every cluster to v2 in three waves, then abort.
# Delete the base app and start from `kubectl apply -f wave/http-probe-app-wave-base.yaml`, with TUTORIAL
# set to the tutorial's folder of manifests (see deploy/karmada/README.md).
version: 1
host: http-probe.local
clusters: {member1: 8090, member2: 8091, member3: 8092}

steps:
  - name: baseline
    expect: v1

  # One wave a call, with no pause: the verdict decides when the next one starts.
  - name: 25% everywhere
    run: cd "$TUTORIAL" && ./wave-rollout.sh start all 25 --wait 0
    expect: v1=4,v2=2 # 25% of six pods rounds up to two

  - name: 50% everywhere
    run: cd "$TUTORIAL" && ./wave-rollout.sh start all 50 --wait 0
    expect: v1=3,v2=3

  - name: 100% everywhere
    run: cd "$TUTORIAL" && ./wave-rollout.sh start all 100 --wait 0
    expect: v2

  - name: abort
    run: cd "$TUTORIAL" && ./wave-rollout.sh abort all
    expect: v1

fail_fast: true
rollback: cd "$TUTORIAL" && ./wave-rollout.sh abort all
