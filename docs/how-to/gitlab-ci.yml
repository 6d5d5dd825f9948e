# Add this job to .gitlab-ci.yml, and set the three variables.
scaling:
  image: rust:latest
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    SCALESIM_GIT: https://example.com/scalesim.git
    SCALESIM_REV: COMMIT
    SUITE: scaling/checks.toml
  cache:
    key: scalesim-$SCALESIM_REV
    paths: [.scalesim]
    when: always
  script:
    - test -x .scalesim/bin/scalesim || cargo install --locked --git "$SCALESIM_GIT" --rev "$SCALESIM_REV" --root .scalesim scalesim
    - git fetch --quiet --depth=1 origin "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
    - git branch --force base FETCH_HEAD
    - .scalesim/bin/scalesim check "$SUITE" --against base --junit scaling.xml
  artifacts:
    when: always
    reports: { junit: scaling.xml }
