format: 1
author: alice
created: 2026-12-30T08:25:37.855703042Z
message: New metrics
priority: high
branch: ringctl/instrumentor-version-8b3e9816
action:
  update:
    ring: '0'
    through: all
    kind: config
    edits:
      list:
      - set: instrumentor_version
        value: '43.0'
      - append: features
        value: chat
