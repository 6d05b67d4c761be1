# Jobs that deploy under a check, and roll back if it fails. Copy them into .gitlab-ci.yml; see docs/guides/ci.md.

# rollcheck's image has no deploy tool, so this job hands its static binary to an image that has yours.
rollcheck:
  stage: build
  image:
    name: $ROLLCHECK_IMAGE
    entrypoint: [""] # GitLab starts a shell
  rules: &default-branch
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_STRATEGY: none
  script:
    - mkdir -p .rollcheck && cp /usr/local/bin/rollcheck .rollcheck/
  artifacts:
    paths: [.rollcheck/]

deploy:
  stage: deploy
  image:
    name: $DEPLOY_IMAGE # yours, with a shell, CA certificates and helm
    entrypoint: [""]
  rules: *default-branch
  # A second deployment would change the split that this one is judging.
  resource_group: production
  timeout: 30m
  # To judge every workload of the release, replace the URL and --expect with `--release shop`.
  script:
    - |
      .rollcheck/rollcheck check https://shop.example/healthz --expect "$CI_COMMIT_SHA" \
        --fail-fast --rollback 'helm rollback shop' \
        --junit rollcheck.xml --html rollcheck.html --json rollcheck.json \
        -- helm upgrade shop ./chart --set-string "image.tag=$CI_COMMIT_SHA"
  artifacts:
    when: always # by default a failed job keeps nothing
    paths: [rollcheck.html, rollcheck.json]
    reports:
      junit: rollcheck.xml
