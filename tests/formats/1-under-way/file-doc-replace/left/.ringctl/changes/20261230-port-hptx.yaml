format: 1
author: tester
created: 2026-12-30T08:12:42.387785257Z
action:
  update:
    ring: '0'
    file: app.yaml
    kind: config
    edits:
      list:
      - set: port
        value: '443'
      doc: '0'
