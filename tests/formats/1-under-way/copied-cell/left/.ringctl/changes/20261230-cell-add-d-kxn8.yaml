format: 1
author: tester
created: 2026-12-30T08:12:47.903780129Z
action:
  add_cell:
    cell: d
    ring: '1'
    from: b
    edits:
      list:
      - set: name
        value: d
