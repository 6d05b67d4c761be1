# An Argo CD hook that fails the sync unless `rollcheck serve` has passed the present revision of each workload.
# Put it among the app's manifests. See deploy/README.md.
apiVersion: batch/v1
kind: Job
metadata:
  name: rollcheck-verdict
  annotations:
    argocd.argoproj.io/hook: PostSync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation # the reasons stay in its log until the next sync
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 1800 # also ends a pod that never starts
  template:
    # A sidecar would keep the Job running.
    metadata:
      labels: {sidecar.istio.io/inject: "false"}
      annotations: {linkerd.io/inject: disabled}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: verdict
          image: rollcheck:0.1.0 # yours, for its shell and wget; see docs/guides/install.md
          env:
            - {name: ROLLCHECK_URL, value: "http://rollcheck.shop:9470"} # SERVICE.NAMESPACE
            - {name: WORKLOADS, value: deploy/web} # several go between spaces
          command:
            - sh
            - -c
            - |
              code=0
              for workload in ${WORKLOADS:?}; do
                reply=$(wget -q -O - "$ROLLCHECK_URL/verdict?workload=$workload&rollout=current&wait=10m")
                printf '%s: %s\n' "$workload" "$reply"
                # Only the first verdict is the answer: each cluster has its own further on.
                case $reply in
                  '{"verdict":"pass"'*) ;;
                  *) code=1 ;;
                esac
              done
              exit $code
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
