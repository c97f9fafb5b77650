# ringctl: a preview on each pull request. It uses the workflow's own token, never the bot's.
#
# Set the repository variable RINGCTL_IMAGE to an image with ringctl, git and your validators.
name: ringctl preview

on:
  pull_request:
    branches: ["%BRANCH%"]

permissions:
  contents: read
  packages: read
  pull-requests: write

concurrency:
  group: ringctl-preview-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  ringctl-preview:
    runs-on: ubuntu-latest
    container: ${{ vars.RINGCTL_IMAGE }}
    steps:
      - uses: actions/checkout@v4
      - name: Preview
        env:
          %TOKEN_ENV%: ${{ github.token }}
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          %RINGCTL% preview --comment
