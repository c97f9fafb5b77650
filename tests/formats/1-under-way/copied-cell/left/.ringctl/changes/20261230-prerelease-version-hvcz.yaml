format: 1
author: tester
created: 2026-12-30T08:12:47.252035453Z
action:
  update:
    ring: '0'
    kind: deployment
    edits:
      list:
      - set: prerelease_version
        value: 1.1.0
