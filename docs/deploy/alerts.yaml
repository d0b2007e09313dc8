# SPDX-License-Identifier: BSD-2-Clause
groups:
  - name: objsnoop
    rules:
      - alert: PythonObjectsKeepGrowing
        # Over 1 MiB a minute, for long enough that a cache would have filled.
        expr: deriv(objsnoop_alive_bytes[30m]) * 60 > 1048576
        for: 1h
        annotations:
          summary: "Live {{ $labels.type }} objects keep growing in {{ $labels.service }}"
          next: go tool pprof http://{{ $labels.instance }}/debug/pprof/heap

      - alert: PythonIdCollisions
        expr: sum without (type) (increase(objsnoop_id_collisions_total[15m])) > 0
        annotations:
          summary: "{{ $labels.service }} holds the id of a dead object, and has met it again"
          next: objsnoop ids -p PID

      - alert: PythonCollectorPauses
        expr: >-
          sum without (generation) (rate(objsnoop_gc_pause_seconds_total[10m]))
          / rate(objsnoop_target_cpu_seconds_total[10m]) > 0.1
          and rate(objsnoop_target_cpu_seconds_total[10m]) > 0.05
        for: 30m
        annotations:
          summary: "{{ $labels.service }} spends over a tenth of its time in the cycle collector"

      - alert: ObjsnoopLosesEvents
        expr: increase(objsnoop_lost_total[10m]) > 0
        for: 30m
        annotations:
          summary: "The figures of {{ $labels.service }} are incomplete: {{ $labels.cause }}"

      - alert: ObjsnoopStalled
        expr: time() - objsnoop_last_update_timestamp_seconds > 300
        annotations:
          summary: "objsnoop answers, but its figures are old"
