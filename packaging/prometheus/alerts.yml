groups:
  - name: loopscope
    rules:
      - alert: EventLoopBlocked
        expr: loopscope_loop_stalled_seconds > 1
        labels:
          severity: critical
        annotations:
          summary: 'The {{ $labels.loop }} loop of {{ $labels.process }} (pid {{ $labels.pid }}) is blocked.'
          description: '"loopscope dump -p {{ $labels.pid }}" on {{ $labels.instance }} shows where.'

      - alert: EventLoopStalling
        expr: rate(loopscope_stall_seconds_total[5m]) > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'Stalls caused by {{ $labels.cause }} take over 1% of the time of {{ $labels.process }}.'
          description: '"loopscope report --from -15m" on the trace of {{ $labels.instance }} names the line.'

      - alert: EventLoopSaturated
        expr: rate(loopscope_loop_busy_seconds_total[5m]) > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'The {{ $labels.loop }} loop of {{ $labels.process }} (pid {{ $labels.pid }}) is over 90% busy.'

      - alert: ThreadpoolSaturated
        expr: >
          histogram_quantile(0.99, rate(loopscope_pool_wait_seconds_bucket[5m])) > 0.25
          or loopscope_findings_ongoing{cause="pool-saturated"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'Work is waiting for a threadpool worker on {{ $labels.instance }}.'

      - alert: EventLoopSlow
        expr: loopscope_findings_ongoing{cause=~"loop-busy|spinning|accept-backlog|write-backlog|paging"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.process }} has had a spell of {{ $labels.cause }} for five minutes.'
          description: '"loopscope report --from -15m" on the trace of {{ $labels.instance }} says why.'

      - alert: HeapNearItsLimit
        expr: loopscope_process_heap_bytes / loopscope_process_heap_limit_bytes > 0.9
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: 'The heap of {{ $labels.process }} (pid {{ $labels.pid }}) is over 90% of its limit.'

      - alert: MemoryNearItsLimit
        expr: loopscope_process_resident_bytes / loopscope_process_memory_limit_bytes > 0.9
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.process }} (pid {{ $labels.pid }}) holds over 90% of the memory that its cgroup may.'

      - alert: DescriptorsNearTheirLimit
        expr: loopscope_process_descriptors / loopscope_process_descriptor_limit > 0.9
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.process }} (pid {{ $labels.pid }}) has over 90% of the descriptors that it may open.'

      - alert: LoopscopeLosingEvents
        expr: increase(loopscope_lost_events_total[5m]) > 0
        labels:
          severity: info
        annotations:
          summary: 'loopscope on {{ $labels.instance }} is dropping events, so its counts are too low.'
