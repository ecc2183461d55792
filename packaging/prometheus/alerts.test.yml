# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a healthy loop raises nothing
    interval: 1m
    input_series:
      - { series: 'loopscope_loop_stalled_seconds{pid="1"}', values: 0 0.2 0x20 }
      - { series: 'loopscope_stall_seconds_total{cause="gc"}', values: 0+0.1x20 }
      - { series: 'loopscope_loop_busy_seconds_total{pid="1"}', values: 0+30x20 }
      - { series: 'loopscope_pool_wait_seconds_bucket{le="0.01"}', values: 0+100x20 }
      - { series: 'loopscope_pool_wait_seconds_bucket{le="+Inf"}', values: 0+100x20 }
      - { series: 'loopscope_findings_ongoing{cause="pool-saturated"}', values: 0 1 0x20 }
      - { series: loopscope_lost_events_total, values: 7x20 }
      - { series: 'loopscope_findings_ongoing{cause="loop-busy"}', values: 0 1 1 0x20 }
      - { series: 'loopscope_process_heap_bytes{pid="1"}', values: 80x20 }
      - { series: 'loopscope_process_heap_limit_bytes{pid="1"}', values: 100x20 }
      - { series: 'loopscope_process_resident_bytes{pid="1"}', values: 80x20 }
      - { series: 'loopscope_process_memory_limit_bytes{pid="1"}', values: 100x20 }
      - { series: 'loopscope_process_descriptors{pid="1"}', values: 80x20 }
      - { series: 'loopscope_process_descriptor_limit{pid="1"}', values: 100x20 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: [] }

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - { series: 'loopscope_loop_stalled_seconds{instance="a",pid="1",process="shop",loop="main"}', values: 0+60x20 }
      - { series: 'loopscope_stall_seconds_total{instance="a",cause="json"}', values: 0+3x20 }
      - { series: 'loopscope_loop_busy_seconds_total{instance="a",pid="1",loop="main"}', values: 0+58x20 }
      - { series: 'loopscope_pool_wait_seconds_bucket{instance="a",le="0.25"}', values: 0+50x20 }
      - { series: 'loopscope_pool_wait_seconds_bucket{instance="a",le="1"}', values: 0+100x20 }
      - { series: 'loopscope_pool_wait_seconds_bucket{instance="a",le="+Inf"}', values: 0+100x20 }
      - { series: 'loopscope_findings_ongoing{instance="jammed",cause="pool-saturated"}', values: 1x20 }
      - { series: 'loopscope_lost_events_total{instance="a"}', values: 0+9x20 }
      - { series: 'loopscope_findings_ongoing{cause="spinning"}', values: 1x20 }
      - { series: 'loopscope_process_heap_bytes{pid="1"}', values: 95x20 }
      - { series: 'loopscope_process_heap_limit_bytes{pid="1"}', values: 100x20 }
      - { series: 'loopscope_process_resident_bytes{pid="1"}', values: 95x20 }
      - { series: 'loopscope_process_memory_limit_bytes{pid="1"}', values: 100x20 }
      - { series: 'loopscope_process_descriptors{pid="1"}', values: 95x20 }
      - { series: 'loopscope_process_descriptor_limit{pid="1"}', values: 100x20 }
    alert_rule_test:
      - alertname: EventLoopBlocked
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, pid: '1', process: shop, loop: main }
            exp_annotations:
              summary: The main loop of shop (pid 1) is blocked.
              description: '"loopscope dump -p 1" on a shows where.'
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="EventLoopBlocked"}', value: 1 }
          - { labels: '{alertname="EventLoopStalling"}', value: 1 }
          - { labels: '{alertname="EventLoopSaturated"}', value: 1 }
          - { labels: '{alertname="ThreadpoolSaturated"}', value: 2 }
          - { labels: '{alertname="EventLoopSlow"}', value: 1 }
          - { labels: '{alertname="HeapNearItsLimit"}', value: 1 }
          - { labels: '{alertname="MemoryNearItsLimit"}', value: 1 }
          - { labels: '{alertname="DescriptorsNearTheirLimit"}', value: 1 }
          - { labels: '{alertname="LoopscopeLosingEvents"}', value: 1 }
