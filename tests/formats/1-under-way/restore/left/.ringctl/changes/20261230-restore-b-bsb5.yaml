format: 1
author: tester
created: 2026-12-30T08:12:38.453319769Z
action:
  restore:
    cell: b
