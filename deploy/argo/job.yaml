# An Argo Rollouts analysis that runs `rollcheck check` as a Job. See deploy/README.md.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: rollcheck-job
spec:
  args:
    - name: rollout # its name; the weight, host, path and address are read from the cluster
    - name: label # where a reply names its version, such as header:x-version
      value: auto
  metrics:
    - name: rollcheck
      failureLimit: 0
      provider:
        job:
          spec:
            backoffLimit: 0 # a retry could turn a failure into a pass
            activeDeadlineSeconds: 600 # also ends a pod that never starts
            template:
              # A sidecar would keep the Job running, and the ingress is reached without one.
              metadata:
                labels: {sidecar.istio.io/inject: "false"}
                annotations: {linkerd.io/inject: disabled}
              spec:
                restartPolicy: Never
                serviceAccountName: rollcheck # bound to the Role of deploy/rbac/route.yaml; behind Istio, see istio.yaml
                containers:
                  - name: rollcheck
                    image: rollcheck:0.1.0 # yours; see docs/guides/install.md
                    args:
                      - check
                      - --route=rollout/{{args.rollout}}
                      - --label={{args.label}}
                      - --settle=1m # the new weight takes a moment to reach the proxies
                      # - --pod-version=env:VERSION # if replies name no pod, and no tag or label has the version
                      # If the route has no address that this pod can reach:
                      # - --cluster=in-cluster=http://istio-ingressgateway.istio-system
                      # - --host=shop.example
                      # - --max-error-rate=0.5% # for a service with background errors
                    terminationMessagePolicy: FallbackToLogsOnError
                    resources:
                      requests: {cpu: 100m, memory: 32Mi}
                      limits: {memory: 128Mi}
                    securityContext:
                      runAsNonRoot: true
                      runAsUser: 65532
                      readOnlyRootFilesystem: true
                      allowPrivilegeEscalation: false
                      capabilities: {drop: [ALL]}
                      seccompProfile: {type: RuntimeDefault}
