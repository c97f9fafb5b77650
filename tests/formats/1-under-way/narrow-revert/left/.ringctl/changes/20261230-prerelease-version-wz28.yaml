format: 1
author: tester
created: 2026-12-30T08:12:49.342356066Z
action:
  update:
    ring: '0'
    through: '1'
    kind: deployment
    edits:
      list:
      - set: prerelease_version
        value: 1.1.0
