# yaml-language-server: $schema=schema.json
# A canary behind ingress-nginx, at 10, 25, 50 and 100%. The address and each expected split come from
# the Ingress (see docs/guides/canary.md). Start with the canary's pods ready, and its weight at 0.
# A step whose weight does not take effect fails, the weight goes back to 0, and traffic is watched
# until it has followed.
version: 1
route: ingress/shop-canary

steps:
  - name: 10%
    run: kubectl annotate --overwrite ingress shop-canary nginx.ingress.kubernetes.io/canary-weight=10
  - name: 25%
    run: kubectl annotate --overwrite ingress shop-canary nginx.ingress.kubernetes.io/canary-weight=25
  - name: 50%
    run: kubectl annotate --overwrite ingress shop-canary nginx.ingress.kubernetes.io/canary-weight=50
  - name: 100%
    run: kubectl annotate --overwrite ingress shop-canary nginx.ingress.kubernetes.io/canary-weight=100

fail_fast: true
rollback: kubectl annotate --overwrite ingress shop-canary nginx.ingress.kubernetes.io/canary-weight=0
