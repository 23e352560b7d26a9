# In an expression, {} stands for this release's pods. Every node reports the same figures,
# so the expressions take their max.
- alert: BuswayStoreDown
  expr: max(busway_store_up{}) == 0 or absent(busway_store_up{})
  for: 2m
  severity: critical
  summary: No Busway node is up and able to read and write its store.

- alert: BuswayWebhookBacklog
  expr: >-
    max by (tenant, subscription) (busway_subscription_oldest_age_seconds{})
    > {{ .Values.monitoring.backlogSeconds | int64 }}
  for: 5m
  severity: warning
  summary: Subscription {{ $labels.subscription }} of {{ $labels.tenant }} is falling behind.

- alert: BuswayWebhookFailing
  expr: max by (tenant, subscription) (busway_subscription_failing{}) > 0
  for: 5m
  severity: warning
  summary: The endpoint of subscription {{ $labels.subscription }} of {{ $labels.tenant }} is failing.

- alert: BuswayWebhookSuspended
  expr: max by (tenant, subscription) (busway_subscription_suspended{}) > 0
  for: 1m
  severity: critical
  summary: Subscription {{ $labels.subscription }} of {{ $labels.tenant }} gets nothing until it is resumed.

- alert: BuswayWebhookOverflowFilling
  expr: >-
    max by (tenant, subscription)
    (busway_subscription_overflow_bytes{} / busway_subscription_overflow_limit_bytes{}) > 0.25
  for: 1m
  severity: warning
  summary: Subscription {{ $labels.subscription }} of {{ $labels.tenant }} has used a quarter of its share of the overflow.

- alert: BuswayWebhookOverflowNearlyFull
  expr: >-
    max by (tenant, subscription)
    (busway_subscription_overflow_bytes{} / busway_subscription_overflow_limit_bytes{}) > 0.8
  for: 1m
  severity: critical
  summary: Subscription {{ $labels.subscription }} of {{ $labels.tenant }} is nearly full. Its events are refused or skipped when it is.

- alert: BuswayBusBacklog
  expr: >-
    max by (subscriber) (busway_bus_backlog_events{})
    > {{ .Values.monitoring.busBacklogEvents | int64 }}
  for: 15m
  severity: warning
  summary: Consumer group {{ $labels.subscriber }} of the bus is falling behind.

- alert: BuswayWebhookDeadLetters
  expr: max by (tenant, subscription) (busway_subscription_dead_letters{}) > 0
  for: 5m
  severity: warning
  summary: Subscription {{ $labels.subscription }} of {{ $labels.tenant }} has dead letters.

- alert: BuswayBusDeadLetters
  expr: max(busway_bus_dead_letters{}) > 0
  for: 5m
  severity: warning
  summary: The bus has dead letters. `busway dlq` lists them.

# Trimming starts at three quarters, so a fuller stream means that a backlog cannot be trimmed.
- alert: BuswayStreamNearlyFull
  expr: max by (stream) (busway_bus_stream_bytes{} / busway_bus_stream_limit_bytes{}) > 0.8
  for: 5m
  severity: critical
  summary: Stream {{ $labels.stream }} is nearly full. Publishers block when it is.

# A full log is normal, since it drops its oldest events.
# From three quarters, a subscription with many dead letters stops at its next failures.
- alert: BuswayDeadLettersNearlyFull
  expr: max by (tenant) (busway_letters_bytes{} / busway_letters_limit_bytes{}) > 0.6
  for: 5m
  severity: critical
  summary: The dead-letter queue of {{ $labels.tenant }} is nearly full. Redrive or purge it, or deliveries will stop.
