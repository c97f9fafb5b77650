# ringctl: the engine. It starts on a review, a command and the end of a pull request's CI, and on a
# schedule for the timers.
#
# Set the repository variable RINGCTL_IMAGE to an image with ringctl, git, and whatever your
# stages and checks run. Create the environment "ringctl", limit it to the branch %BRANCH%, and
# store the bot's token THERE as the secret RINGCTL_TOKEN: any branch can read a repository secret.
name: ringctl engine

on:
  schedule:
    # Off the start of the hour, when GitHub is most likely to delay a run.
    - cron: "2-57/5 * * * *"
  workflow_dispatch:
  issue_comment:
    types: [created]
  workflow_run:
    # Add any other workflow that a pull request has to pass.
    workflows: [%WAKERS%]
    types: [completed]

permissions:
  contents: read
  packages: read

jobs:
  ringctl-engine:
    if: >-
      github.ref_name == '%BRANCH%' &&
      (github.event_name != 'workflow_run' || startsWith(github.event.workflow_run.event, 'pull_request') &&
      github.event.workflow_run.conclusion != 'skipped' && github.event.workflow_run.conclusion != 'cancelled') &&
      (github.event_name != 'issue_comment' || github.event.issue.pull_request &&
      contains(github.event.comment.body, 'ringctl') && !startsWith(github.event.comment.body, '<!-- ringctl'))
    runs-on: ubuntu-latest
    container: ${{ vars.RINGCTL_IMAGE }}
    environment: ringctl
    concurrency:
      group: ringctl-engine
      cancel-in-progress: false
    steps:
      # Whatever has started it, this is %BRANCH%, and never a pull request's code.
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: .ringctl-cache
          key: ringctl-${{ github.run_id }}
          restore-keys: ringctl-
      - name: Run
        env:
          %TOKEN_ENV%: ${{ secrets.RINGCTL_TOKEN }}
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          git config user.name ringctl
          git config user.email ringctl@localhost
          git config credential.username x-access-token
          git config credential.helper "!f() { echo \"password=\$%TOKEN_ENV%\"; }; f"
          # A longer wait is left to the schedule, since a job that sleeps is billed.
          RINGCTL_CACHE_DIR="$PWD/.ringctl-cache" %RINGCTL% run --wait=5m
