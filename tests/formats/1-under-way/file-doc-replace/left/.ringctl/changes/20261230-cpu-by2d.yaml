format: 1
author: tester
created: 2026-12-30T08:12:42.694204989Z
action:
  update:
    ring: '0'
    file: limits/{cell}.json
    kind: config
    edits:
      list:
      - set: cpu
        value: '2'
