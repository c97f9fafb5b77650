format: 1
author: tester
created: 2026-12-30T08:12:33.535472882Z
action:
  update:
    ring: '0'
    through: all
    kind: deployment
    edits:
      list:
      - set: prerelease_version
        value: 1.1.0
