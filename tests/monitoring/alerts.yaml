# For `promtool test rules`. Each alert is silent at first, and then fires for its cause alone.
rule_files: [../../charts/leveret/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - series: up{namespace="shop", leveret_cluster="main", pod="main-0", page="node"}
        values: 1 0x30
      - series: leveret_ready{namespace="shop", leveret_cluster="main", pod="main-1", page="node"}
        values: 1x30
    alert_rule_test:
      - {alertname: LeveretNodeDown, eval_time: 1m}
      - alertname: LeveretNodeDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: shop, leveret_cluster: main, pod: main-0, page: node, severity: warning}
            exp_annotations:
              summary: shop/main-0 serves no clients.
  - interval: 1m
    input_series:
      - series: leveret_queues_unavailable{namespace="shop", leveret_cluster="main", pod="main-0", page="node"}
        values: 0 3x30
      - series: leveret_queues_unavailable{namespace="shop", leveret_cluster="main", pod="main-1", page="node"}
        values: 0 3x30
    alert_rule_test:
      - {alertname: LeveretQueuesUnavailable, eval_time: 1m}
      - alertname: LeveretQueuesUnavailable
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: shop, leveret_cluster: main, severity: critical}
            exp_annotations:
              summary: No node of shop/main can reach a leader for some queues.
  - interval: 1m
    input_series:
      - series: leveret_queues_short_of_members{namespace="shop", leveret_cluster="main", pod="main-0", page="node"}
        values: 0 3x30
    alert_rule_test:
      - {alertname: LeveretQueuesShortOfMembers, eval_time: 1m}
      - alertname: LeveretQueuesShortOfMembers
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: shop, leveret_cluster: main, severity: warning}
            exp_annotations:
              summary: Queues of shop/main miss a member, so one more failure may stop them.
  - interval: 1m
    input_series:
      - series: rabbitmq_alarms_free_disk_space_watermark{namespace="shop", leveret_cluster="main", pod="main-0", page="node"}
        values: 0 1x30
    alert_rule_test:
      - {alertname: LeveretDiskAlarm, eval_time: 1m}
      - alertname: LeveretDiskAlarm
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: shop, leveret_cluster: main, pod: main-0, page: node, severity: critical}
            exp_annotations:
              summary: shop/main-0 blocks publishers for lack of disk space. Drain its queues or grow its volume.
  - interval: 1m
    input_series:
      - series: rabbitmq_alarms_memory_used_watermark{namespace="shop", leveret_cluster="main", pod="main-0", page="node"}
        values: 0 1x30
    alert_rule_test:
      - {alertname: LeveretMemoryAlarm, eval_time: 1m}
      - alertname: LeveretMemoryAlarm
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: shop, leveret_cluster: main, pod: main-0, page: node, severity: critical}
            exp_annotations:
              summary: shop/main-0 blocks publishers for lack of memory.
  - interval: 1m
    input_series:
      - series: rabbitmq_disk_space_available_bytes{namespace="shop", leveret_cluster="main", pod="main-0", page="node"}
        values: 10000-100x30
      - series: rabbitmq_disk_space_available_limit_bytes{namespace="shop", leveret_cluster="main", pod="main-0", page="node"}
        values: 50x30
      - series: rabbitmq_disk_space_available_bytes{namespace="shop", leveret_cluster="main", pod="main-1", page="node"}
        values: 10000-1x30
      - series: rabbitmq_disk_space_available_limit_bytes{namespace="shop", leveret_cluster="main", pod="main-1", page="node"}
        values: 50x30
    alert_rule_test:
      - {alertname: LeveretDiskFillingUp, eval_time: 1m}
      - alertname: LeveretDiskFillingUp
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: shop, leveret_cluster: main, pod: main-0, page: node, severity: warning}
            exp_annotations:
              summary: At this pace shop/main-0 will block publishers within four hours.
  - interval: 1m
    input_series:
      - series: rabbitmq_process_open_fds{namespace="shop", leveret_cluster="main", pod="main-0", page="node"}
        values: 10 900x30
      - series: rabbitmq_process_max_fds{namespace="shop", leveret_cluster="main", pod="main-0", page="node"}
        values: 1000x31
    alert_rule_test:
      - {alertname: LeveretFileDescriptorsRunningOut, eval_time: 1m}
      - alertname: LeveretFileDescriptorsRunningOut
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: shop, leveret_cluster: main, pod: main-0, page: node, severity: warning}
            exp_annotations:
              summary: shop/main-0 uses over 80% of its file descriptors. Look for a client that leaks connections.
  - interval: 1m
    input_series:
      - series: leveret_fsync_duration_seconds_bucket{namespace="shop", leveret_cluster="main", pod="main-0", page="node", le="0.1"}
        values: 0+50x30
      - series: leveret_fsync_duration_seconds_bucket{namespace="shop", leveret_cluster="main", pod="main-0", page="node", le="1"}
        values: 0+100x30
      - series: leveret_fsync_duration_seconds_bucket{namespace="shop", leveret_cluster="main", pod="main-0", page="node", le="+Inf"}
        values: 0+100x30
    alert_rule_test:
      - {alertname: LeveretSlowDisk, eval_time: 1m}
      - alertname: LeveretSlowDisk
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: shop, leveret_cluster: main, pod: main-0, page: node, severity: warning}
            exp_annotations:
              summary: Syncs on shop/main-0 take over 250 ms, and confirms wait for them.
  - interval: 1m
    input_series:
      - series: rabbitmq_global_messages_unroutable_dropped_total{namespace="shop", leveret_cluster="main", pod="main-0", page="node"}
        values: 0+5x30
    alert_rule_test:
      - {alertname: LeveretUnroutableMessages, eval_time: 1m}
      - alertname: LeveretUnroutableMessages
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: shop, leveret_cluster: main, severity: warning}
            exp_annotations:
              summary: shop/main drops messages that match no binding.
  - interval: 1m
    input_series:
      - series: leveret_detailed_queue_dead_letters_pending{namespace="shop", leveret_cluster="main", vhost="/", queue="billing"}
        values: 0 7x30
    alert_rule_test:
      - {alertname: LeveretDeadLettersStuck, eval_time: 1m}
      - alertname: LeveretDeadLettersStuck
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: shop, leveret_cluster: main, vhost: /, queue: billing, severity: warning}
            exp_annotations:
              summary: Queue billing in vhost / of shop/main holds dead letters. Their exchange is missing, or their target is full or down.
  - interval: 1m
    input_series:
      - series: leveret_detailed_queue_oldest_message_age_seconds{namespace="shop", leveret_cluster="main", vhost="/", queue="billing"}
        values: 700+30x30
      - series: rabbitmq_detailed_queue_messages{namespace="shop", leveret_cluster="main", vhost="/", queue="billing"}
        values: 0+10x30
      - series: rabbitmq_detailed_queue_consumers{namespace="shop", leveret_cluster="main", vhost="/", queue="billing"}
        values: 2x30
      - series: leveret_detailed_queue_oldest_message_age_seconds{namespace="shop", leveret_cluster="main", vhost="/", queue="audit"}
        values: 700+30x30
      - series: rabbitmq_detailed_queue_messages{namespace="shop", leveret_cluster="main", vhost="/", queue="audit"}
        values: 900-10x30
      - series: rabbitmq_detailed_queue_consumers{namespace="shop", leveret_cluster="main", vhost="/", queue="audit"}
        values: 2x30
    alert_rule_test:
      - {alertname: LeveretQueueFallingBehind, eval_time: 1m}
      - alertname: LeveretQueueFallingBehind
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: shop, leveret_cluster: main, vhost: /, queue: billing, severity: warning}
            exp_annotations:
              summary: Queue billing in vhost / of shop/main grows faster than its consumers drain it.
  - interval: 1m
    input_series:
      - series: leveret_detailed_queue_oldest_message_age_seconds{namespace="shop", leveret_cluster="main", vhost="/", queue="billing"}
        values: 700+60x30
      - series: rabbitmq_detailed_queue_messages{namespace="shop", leveret_cluster="main", vhost="/", queue="billing"}
        values: 0+10x30
      - series: rabbitmq_detailed_queue_consumers{namespace="shop", leveret_cluster="main", vhost="/", queue="billing"}
        values: 0x30
      - series: leveret_detailed_queue_oldest_message_age_seconds{namespace="shop", leveret_cluster="main", vhost="/", queue="audit"}
        values: 700+60x30
      - series: rabbitmq_detailed_queue_messages{namespace="shop", leveret_cluster="main", vhost="/", queue="audit"}
        values: 5x30
      - series: rabbitmq_detailed_queue_consumers{namespace="shop", leveret_cluster="main", vhost="/", queue="audit"}
        values: 0x30
    alert_rule_test:
      - {alertname: LeveretQueueWithoutConsumers, eval_time: 1m}
      - alertname: LeveretQueueWithoutConsumers
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: shop, leveret_cluster: main, vhost: /, queue: billing, severity: info}
            exp_annotations:
              summary: Queue billing in vhost / of shop/main grows and has no consumer.
  - interval: 1m
    input_series:
      - series: leveret_log_damaged_files_total{namespace="shop", leveret_cluster="main", pod="main-0", page="node"}
        values: _ _ 1x30
      - series: leveret_log_damaged_files_total{namespace="shop", leveret_cluster="main", pod="main-1", page="node"}
        values: 0x32
    alert_rule_test:
      - {alertname: LeveretDiskDamage, eval_time: 1m}
      - alertname: LeveretDiskDamage
        eval_time: 25m
        exp_alerts:
          - exp_labels: {namespace: shop, leveret_cluster: main, pod: main-0, page: node, severity: warning}
            exp_annotations:
              summary: shop/main-0 has found damaged files since it started. Read its log, and replace its disk.
