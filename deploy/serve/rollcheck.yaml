# yaml-language-server: $schema=../../scenarios/schema.json
# Keys are the long flags of `rollcheck serve`. These values suit the Karmada tutorial's app.
clusters:
  local: http://ingress-nginx-controller.ingress-nginx
host: http-probe.local
service: http-probe-app-service
# For Flagger or Argo Rollouts, this one key replaces the three above. See deploy/README.md.
# route: canary/shop
