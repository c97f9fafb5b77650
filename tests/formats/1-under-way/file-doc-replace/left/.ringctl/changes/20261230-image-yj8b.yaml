format: 1
author: tester
created: 2026-12-30T08:12:43.031934086Z
action:
  update:
    ring: '0'
    kind: config
    edits:
      list:
      - replace: image
        old: old.example
        new: new.example
