format: 1
author: tester
created: 2026-12-30T08:12:43.341697787Z
action:
  update:
    ring: '0'
    kind: config
    edits:
      list:
      - replace: image
        old: v1
        new: v2
