# For .gitlab-ci.yml. It rehearses what a merge request changes, and fails if a delivery is blocked.
# To have it comment, put an access token with the scope api in the masked CI/CD variable GITLAB_TOKEN.
rehearse:
  image:
    # Build it from rehearse's Dockerfile, and push it to a registry of yours.
    name: registry.example/rehearse
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  interruptible: true
  # Two jobs at once would each make a comment.
  resource_group: rehearse-$CI_MERGE_REQUEST_IID
  script:
    # The runner clones as another user than the image's.
    - git config --global --add safe.directory "$CI_PROJECT_DIR"
    - rehearse check --comment --fail-on blocked --out rehearse-results
  artifacts:
    when: always
    paths: [rehearse-results]
