# SPDX-License-Identifier: BSD-2-Clause
# For promtool test rules. The shop has every fault, and the blog none.
rule_files: [../../../docs/deploy/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'objsnoop_alive_bytes{service="shop",type="A"}', values: 0+2000000x120 }
      - { series: 'objsnoop_alive_bytes{service="blog",type="A"}', values: 0+2000000x20 40000000x100 }
      - { series: 'objsnoop_id_collisions_total{service="shop",type="A"}', values: 0+1x120 }
      - { series: 'objsnoop_id_collisions_total{service="blog",type="A"}', values: 0x120 }
      - { series: 'objsnoop_gc_pause_seconds_total{service="shop",generation="2"}', values: 0+9x120 }
      - { series: 'objsnoop_gc_pause_seconds_total{service="blog",generation="2"}', values: 0+1x120 }
      - { series: 'objsnoop_target_cpu_seconds_total{service="shop"}', values: 0+30x120 }
      - { series: 'objsnoop_target_cpu_seconds_total{service="blog"}', values: 0+30x120 }
      - { series: 'objsnoop_lost_total{service="shop",cause="gap"}', values: 0+1x120 }
      - { series: 'objsnoop_lost_total{service="blog",cause="gap"}', values: 0 1x120 }
      - { series: 'objsnoop_last_update_timestamp_seconds{service="shop"}', values: 0x120 }
      - { series: 'objsnoop_last_update_timestamp_seconds{service="blog"}', values: 0+60x120 }
    promql_expr_test:
      - expr: count by (service) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples: [{ labels: '{service="shop"}', value: 5 }]
