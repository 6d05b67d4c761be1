# A workflow that deploys under a check, and rolls back if it fails. Copy it to .github/workflows/; see docs/guides/ci.md.
name: deploy

on:
  push:
    branches: [main]

permissions:
  contents: read

# A second deployment would change the split that this one is judging.
concurrency:
  group: production
  cancel-in-progress: false

jobs:
  deploy:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5

      # Log in to your cluster here.

      - id: rollcheck
        uses: OWNER/rollcheck@v0.1.0 # the repository that publishes rollcheck's releases
        with:
          # To judge every workload of the release, replace the next two lines with `release: shop`.
          url: https://shop.example/healthz
          expect: ${{ github.sha }}
          command: helm upgrade shop ./chart --set-string "image.tag=$GITHUB_SHA"
          fail-fast: true
          rollback: helm rollback shop

      - uses: actions/upload-artifact@v5
        if: always() && steps.rollcheck.outputs.reports != ''
        with:
          name: rollcheck
          path: ${{ steps.rollcheck.outputs.reports }}
