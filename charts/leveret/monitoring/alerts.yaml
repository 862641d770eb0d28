# The ServiceMonitor gives each series the labels leveret_cluster and page.
groups:
  - name: leveret
    rules:
      - alert: LeveretNodeDown
        expr: up{leveret_cluster!="", page="node"} == 0 or leveret_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} serves no clients."
      - alert: LeveretQueuesUnavailable
        expr: min by (namespace, leveret_cluster) (leveret_queues_unavailable) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.namespace }}/{{ $labels.leveret_cluster }} can reach a leader for some queues."
      - alert: LeveretQueuesShortOfMembers
        expr: sum by (namespace, leveret_cluster) (leveret_queues_short_of_members) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Queues of {{ $labels.namespace }}/{{ $labels.leveret_cluster }} miss a member, so one more failure may stop them."
      - alert: LeveretDiskAlarm
        expr: rabbitmq_alarms_free_disk_space_watermark{leveret_cluster!=""} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} blocks publishers for lack of disk space. Drain its queues or grow its volume."
      - alert: LeveretMemoryAlarm
        expr: rabbitmq_alarms_memory_used_watermark{leveret_cluster!=""} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} blocks publishers for lack of memory."
      - alert: LeveretDiskFillingUp
        expr: |
          predict_linear(rabbitmq_disk_space_available_bytes{leveret_cluster!=""}[1h], 4 * 3600)
            < rabbitmq_disk_space_available_limit_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "At this pace {{ $labels.namespace }}/{{ $labels.pod }} will block publishers within four hours."
      - alert: LeveretFileDescriptorsRunningOut
        expr: rabbitmq_process_open_fds{leveret_cluster!=""} / rabbitmq_process_max_fds > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} uses over 80% of its file descriptors. Look for a client that leaks connections."
      - alert: LeveretSlowDisk
        expr: histogram_quantile(0.99, rate(leveret_fsync_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.namespace }}/{{ $labels.pod }} take over 250 ms, and confirms wait for them."
      # No rate: what a start finds is counted before the first scrape.
      - alert: LeveretDiskDamage
        expr: leveret_log_damaged_files_total > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.pod }} has found damaged files since it started. Read its log, and replace its disk."
      - alert: LeveretUnroutableMessages
        expr: sum by (namespace, leveret_cluster) (rate(rabbitmq_global_messages_unroutable_dropped_total{leveret_cluster!=""}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.leveret_cluster }} drops messages that match no binding."
      - alert: LeveretDeadLettersStuck
        expr: sum by (namespace, leveret_cluster, vhost, queue) (min_over_time(leveret_detailed_queue_dead_letters_pending[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} in vhost {{ $labels.vhost }} of {{ $labels.namespace }}/{{ $labels.leveret_cluster }} holds dead letters. Their exchange is missing, or their target is full or down."
      - alert: LeveretQueueFallingBehind
        expr: |
          max by (namespace, leveret_cluster, vhost, queue) (leveret_detailed_queue_oldest_message_age_seconds) > 600
          and sum by (namespace, leveret_cluster, vhost, queue) (deriv(rabbitmq_detailed_queue_messages{leveret_cluster!=""}[10m])) > 0
          and sum by (namespace, leveret_cluster, vhost, queue) (rabbitmq_detailed_queue_consumers) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Queue {{ $labels.queue }} in vhost {{ $labels.vhost }} of {{ $labels.namespace }}/{{ $labels.leveret_cluster }} grows faster than its consumers drain it."
      - alert: LeveretQueueWithoutConsumers
        expr: |
          max by (namespace, leveret_cluster, vhost, queue) (leveret_detailed_queue_oldest_message_age_seconds) > 600
          and sum by (namespace, leveret_cluster, vhost, queue) (deriv(rabbitmq_detailed_queue_messages{leveret_cluster!=""}[10m])) > 0
          and sum by (namespace, leveret_cluster, vhost, queue) (rabbitmq_detailed_queue_consumers) == 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Queue {{ $labels.queue }} in vhost {{ $labels.vhost }} of {{ $labels.namespace }}/{{ $labels.leveret_cluster }} grows and has no consumer."
