format: 1
author: tester
created: 2026-12-30T08:12:40.54562138Z
action:
  move_cell:
    cell: b
    ring: '0'
