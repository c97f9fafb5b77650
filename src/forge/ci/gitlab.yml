# ringctl: a preview on each merge request, and the engine on a schedule.
#
# Under Settings > CI/CD > Variables, set:
#   RINGCTL_IMAGE          an image with ringctl, git, and whatever your stages and checks run;
#                          NOT protected, which a new variable is unless you clear that
#   RINGCTL_PREVIEW_TOKEN  a Reporter's token with the api scope; masked, and not protected
#   %TOKEN_ENV%          the bot's token, a Maintainer's with the api scope; masked, PROTECTED,
#                          and scoped to the environment "ringctl"
# Under Build > Pipeline schedules, add one for %BRANCH% with "ringctl" in its description.

.ringctl:
  stage: %STAGE%
  image:
    name: $RINGCTL_IMAGE
    entrypoint: [""]
  needs: []
  inherit:
    default: [tags]
  variables:
    GIT_DEPTH: "1"
    # A runner may check out as another user than the image's.
    GIT_CONFIG_COUNT: "1"
    GIT_CONFIG_KEY_0: safe.directory
    GIT_CONFIG_VALUE_0: $CI_PROJECT_DIR

ringctl-preview:
  extends: .ringctl
  interruptible: true
  # 3 means that git or GitLab has failed, as for a token that has expired. The engine checks each
  # MR again before it merges.
  allow_failure:
    exit_codes: 3
  rules:
    - if: $RINGCTL_IMAGE && $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_TARGET_BRANCH_NAME == "%BRANCH%"
  script:
    - export %TOKEN_ENV%="${RINGCTL_PREVIEW_TOKEN:-}"
    - |
      %RINGCTL% preview --comment

ringctl-engine:
  extends: .ringctl
  resource_group: ringctl
  timeout: 3h
  environment:
    name: ringctl
    action: access
  rules:
    - if: $CI_COMMIT_BRANCH == "%BRANCH%" && $CI_PIPELINE_SOURCE =~ /^(schedule|web)$/
  cache:
    key: ringctl
    paths: [.ringctl-cache]
    when: always
  script:
    # The job's own token cannot push. Git reads the bot's from the environment, and the engine
    # commits under the bot's own name and address.
    - |
      git remote set-url origin "${CI_PROJECT_URL%%://*}://ringctl@${CI_PROJECT_URL#*://}.git"
      git config credential.username ringctl
      git config --replace-all credential.helper ''
      git config --add credential.helper '!f() { echo "password=$%TOKEN_ENV%"; }; f'
    # A longer wait is left to the schedule, since a job that sleeps is billed.
    - |
      RINGCTL_CACHE_DIR="$PWD/.ringctl-cache" %RINGCTL% run --wait=10m
