# A Flagger canary gated by a running `rollcheck serve --route canary/shop`. See deploy/README.md.
# Nothing here changes with a release: serve reads the weights from the route, and the versions from the pods.
apiVersion: flagger.app/v1beta1
kind: Canary
metadata:
  name: shop
  namespace: shop
spec:
  provider: nginx
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
  ingressRef: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: shop}
  service:
    port: 8080
  analysis:
    interval: 1m # no longer than serve's --window, so that all shares are judged
    threshold: 1 # the next call could pass, as a hook answers only for errors since its previous one
    stepWeight: 10
    maxWeight: 50
    webhooks:
      # These two roll back, and only on a failure. Keep their metadata equal: serve then takes them
      # for one hook, which answers for every error from before the first weight on.
      - name: rollcheck-start
        type: pre-rollout
        url: http://rollcheck.shop:9470/hooks/flagger
        metadata:
          inconclusive: pass
          # max_error_rate: 0.5% # for a service with background errors; set it on all four hooks
      - name: rollcheck-no-failure
        type: rollout
        url: http://rollcheck.shop:9470/hooks/flagger
        metadata:
          inconclusive: pass
          # max_error_rate: 0.5%
      # These two hold the release until the current weights have passed.
      - name: rollcheck-step
        type: confirm-traffic-increase
        url: http://rollcheck.shop:9470/hooks/flagger
        # metadata: {max_error_rate: 0.5%}
      - name: rollcheck-promotion
        type: confirm-promotion
        url: http://rollcheck.shop:9470/hooks/flagger
        # metadata: {max_error_rate: 0.5%}
