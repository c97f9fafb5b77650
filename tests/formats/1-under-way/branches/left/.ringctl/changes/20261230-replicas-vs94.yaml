format: 1
author: tester
created: 2026-12-30T08:14:02.34724455Z
action:
  update:
    ring: '0'
    kind: config
    edits:
      list:
      - set: replicas
        value: '3'
