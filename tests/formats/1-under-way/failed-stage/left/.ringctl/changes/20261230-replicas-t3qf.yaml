format: 1
author: tester
created: 2026-12-30T08:12:33.934147365Z
action:
  update:
    ring: '0'
    through: all
    kind: config
    edits:
      list:
      - set: replicas
        value: '3'
