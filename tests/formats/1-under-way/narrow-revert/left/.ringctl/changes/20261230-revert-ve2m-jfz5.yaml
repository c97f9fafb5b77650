format: 1
author: tester
created: 2026-12-30T08:12:50.60128977Z
priority: critical
action:
  revert:
    of: 20261230-replicas-ve2m
    ring: '1'
