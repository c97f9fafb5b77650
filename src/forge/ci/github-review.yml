# ringctl: wakes the engine after a review.
#
# A review's workflow runs on the pull request's own code, so it must not have the bot's token.
# It does nothing but end, and its end starts the engine's workflow on %BRANCH%.
name: ringctl review

on:
  pull_request_review:
    types: [submitted]
  pull_request_review_comment:
    types: [created]

permissions: {}

jobs:
  ringctl-review:
    if: >-
      github.event.review.state == 'approved' ||
      contains(github.event.review.body, 'ringctl') || contains(github.event.comment.body, 'ringctl')
    runs-on: ubuntu-latest
    steps:
      - run: "true"
