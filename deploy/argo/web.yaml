# An Argo Rollouts analysis that asks a running `rollcheck serve --route rollout/NAME`. See deploy/README.md.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: rollcheck-web
spec:
  args:
    # Argo 1.9 takes any 2xx that is not JSON for a success, so put no login page in front of this.
    - name: rollcheck
      value: http://rollcheck.shop:9470 # SERVICE.NAMESPACE, as the controller makes the call
  metrics:
    - name: rollcheck
      initialDelay: 5s # for serve to read the new weight; the shift's errors are still in its window
      # With both conditions set, `inconclusive` pauses the rollout. Tolerated measurements of
      # any kind would end in a success, so the limits are 0.
      successCondition: result == "pass"
      failureCondition: result == "fail"
      failureLimit: 0
      inconclusiveLimit: 0
      provider:
        web:
          # `wait` is longer than serve's --max-convergence, so a weight that takes no effect fails.
          url: "{{args.rollcheck}}/verdict?since=0s&wait=2m"
          # For a service with background errors:
          # url: "{{args.rollcheck}}/verdict?since=0s&wait=2m&max_error_rate=0.5%25"
          timeoutSeconds: 130 # longer than `wait`
          jsonPath: "{$.verdict}"
