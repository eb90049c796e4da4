# Prometheus rules for one cluster's Joiner. docs/troubleshooting.md says what to do about each.
groups:
  - name: joiner
    rules:
      - alert: JoinerHasNoLeader
        expr: absent(joiner_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'No Joiner process is acting, so pending pods get no nodes.'
      - alert: JoinerPodsUnschedulable
        expr: sum by (reason) (joiner_pods_unschedulable{reason!="LowPriority"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} pods get no node ({{ $labels.reason }}). Run joiner explain pod.'
      - alert: JoinerPoolNotReady
        expr: max by (pool) (joiner_pool_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.pool }} cannot launch nodes. Run joiner doctor.'
      - alert: JoinerPoolNearLimit
        expr: sum by (pool, resource) (joiner_pool_usage) / sum by (pool, resource) (joiner_pool_limit > 0) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.pool }} uses {{ $value | humanizePercentage }} of its limit on {{ $labels.resource }}.'
      - alert: JoinerLaunchesFail
        expr: sum by (pool) (increase(joiner_launches_total{result!="Launched"}[15m])) > 0 unless sum by (pool) (increase(joiner_launches_total{result="Launched"}[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'No launch of {{ $labels.pool }} succeeds.'
      - alert: JoinerPlansMiss
        expr: sum(increase(joiner_slots_total{result="unused"}[1h])) > 10 and sum(increase(joiner_slots_total{result="unused"}[1h])) / sum(increase(joiner_slots_total[1h])) > 0.25
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: 'Pods do not land on the nodes that were bought for them.'
      - alert: JoinerDisruptionBlocked
        expr: sum by (cause) (joiner_disruption_blocked_nodes) > 0
        for: 24h
        labels: {severity: info}
        annotations:
          summary: '{{ $value }} nodes are due to go ({{ $labels.cause }}) and cannot. Run joiner explain node.'
      - alert: JoinerNodesOverdue
        expr: sum by (pool) (joiner_overdue_nodes) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} nodes of {{ $labels.pool }} are past their expiry deadline and cannot go. Run joiner explain node.'
      - alert: JoinerWorkerStuck
        expr: max by (queue) (joiner_queue_longest_running_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'A worker of the queue {{ $labels.queue }} has been on one key for over five minutes.'
