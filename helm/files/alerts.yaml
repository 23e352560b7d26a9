# In an expression, OURS stands for the labels of this release's pods. Every node reports the same
# gauges, so the expressions take their max. A rule with needsVolume is left out with externalNats.
- alert: BuswayStoreDown
  expr: max(busway_store_up{OURS}) == 0 or absent(busway_store_up{OURS})
  for: 2m
  severity: critical
  summary: No Busway node is up and able to read and write its store.

- alert: BuswayWebhookBacklog
  expr: >-
    max by (tenant, subscription) (busway_subscription_oldest_age_seconds{OURS})
    > {{ .Values.monitoring.backlogSeconds | int64 }}
  for: 5m
  severity: warning
  summary: Subscription {{ $labels.subscription }} of {{ $labels.tenant }} is falling behind.

- alert: BuswayWebhookFailing
  expr: max by (tenant, subscription) (busway_subscription_failing{OURS}) > 0
  for: 5m
  severity: warning
  summary: The endpoint of subscription {{ $labels.subscription }} of {{ $labels.tenant }} is failing.

- alert: BuswayWebhookSuspended
  expr: max by (tenant, subscription) (busway_subscription_suspended{OURS}) > 0
  for: 1m
  severity: critical
  summary: Subscription {{ $labels.subscription }} of {{ $labels.tenant }} gets nothing until it is resumed.

- alert: BuswayWebhookOverflowFilling
  expr: >-
    max by (tenant, subscription)
    (busway_subscription_overflow_bytes{OURS} / busway_subscription_overflow_limit_bytes{OURS}) > 0.25
  for: 1m
  severity: warning
  summary: Subscription {{ $labels.subscription }} of {{ $labels.tenant }} has used a quarter of its share of the overflow.

- alert: BuswayWebhookOverflowNearlyFull
  expr: >-
    max by (tenant, subscription)
    (busway_subscription_overflow_bytes{OURS} / busway_subscription_overflow_limit_bytes{OURS}) > 0.8
  for: 1m
  severity: critical
  summary: Subscription {{ $labels.subscription }} of {{ $labels.tenant }} is nearly full. Its events are refused or skipped when it is.

- alert: BuswayWebhookSkipping
  expr: max by (tenant, subscription) (increase(busway_subscription_skipped_events_total{OURS}[15m])) > 0
  for: 1m
  severity: warning
  summary: Subscription {{ $labels.subscription }} of {{ $labels.tenant }} is missing events. `busway webhooks gaps` lists them.

- alert: BuswayTenantOverflowFilling
  expr: max by (tenant) (busway_overflow_bytes{OURS} / busway_overflow_limit_bytes{OURS}) > 0.5
  for: 1m
  severity: warning
  summary: The subscriptions of {{ $labels.tenant }} have used half of its overflow.

# Trimming starts at 90% of the size, or at the limit on durable events.
- alert: BuswayLogNotTrimmed
  expr: >-
    max by (tenant) (busway_log_bytes{OURS} / busway_log_limit_bytes{OURS}) > 0.92
    or max by (tenant) (busway_log_durable_events{OURS}) > 1.02 * {{ .Values.limits.maxDurableEvents | int64 }}
  for: 2m
  severity: critical
  summary: The log of {{ $labels.tenant }} is not being trimmed. Its intake stops when it is full.

- alert: BuswayTenantSpaceFilling
  needsVolume: true
  expr: >-
    sum(max by (tenant) (busway_tenant_disk_bytes{OURS} + busway_overflow_bytes{OURS}))
    > 0.6 * {{ mul (include "busway.spaceForTenants" .) 1048576 }}
  for: 5m
  severity: warning
  summary: The tenants take three fifths of the space that the volume has for them.

- alert: BuswayBusGroupFillingStream
  expr: max by (subscriber) (busway_bus_stream_share{OURS}) > 0.25
  for: 1m
  severity: warning
  summary: The backlog of consumer group {{ $labels.subscriber }} takes a quarter of the bus's stream.

# An ordinary retry parks its key too, but briefly.
- alert: BuswayBusKeysParked
  expr: max by (subscriber) (busway_bus_parked_keys{OURS}) > 0
  for: 15m
  severity: warning
  summary: Consumer group {{ $labels.subscriber }} has parked keys. `busway subscribers parked` lists them.

- alert: BuswayBusManyParkedEvents
  expr: >-
    max by (subscriber) (busway_bus_parked_events{OURS})
    > {{ .Values.monitoring.parkedEvents | int64 }}
  for: 1m
  severity: warning
  summary: Many events of consumer group {{ $labels.subscriber }} wait behind its parked keys.

# No metric has one group's parked or dead bytes. These two rules therefore compare the bytes of all
# groups with one group's budget, so they may fire early. The streams' limits say nothing, since
# they grow.
- alert: BuswayBusParkingFilling
  expr: max(busway_bus_stream_bytes{OURS,stream=~".+_parked"}) > 32 * 1048576
  for: 1m
  severity: warning
  summary: Parked events take a quarter of a consumer group's default budget. A group waits when it has spent its own.

- alert: BuswayBusDeadLettersFilling
  expr: >-
    max(busway_bus_stream_bytes{OURS,stream=~".+_dead"})
    > 0.5 * {{ mul (include "busway.deadLetterBudget" .) 1048576 }}
  for: 1m
  severity: critical
  summary: The bus's dead letters take half of a consumer group's budget. Redrive or purge them, or that group will stop.

- alert: BuswayScheduleFilling
  expr: >-
    max by (stream)
    (busway_bus_stream_bytes{OURS,stream=~".+_scheduled"} / busway_bus_stream_limit_bytes{OURS}) > 0.5
  for: 5m
  severity: warning
  summary: Stream {{ $labels.stream }} is half full. No event can be scheduled when it is full.

- alert: BuswayCaptureDiscarding
  expr: sum(increase(busway_capture_discarded_events_total{OURS}[15m])) > 0
  for: 1m
  severity: warning
  summary: Capture discards the events of unknown tenants, because its dead letters have no space.

- alert: BuswayRelaySkipping
  expr: sum(increase(busway_relay_skipped_events_total{OURS}[15m])) > 0
  for: 1m
  severity: warning
  summary: The bus is full, so logged events that no consumer group is owed do not reach it.

- alert: BuswayBusBacklog
  expr: >-
    max by (subscriber) (busway_bus_backlog_events{OURS})
    > {{ .Values.monitoring.busBacklogEvents | int64 }}
  for: 15m
  severity: warning
  summary: Consumer group {{ $labels.subscriber }} of the bus is falling behind.

- alert: BuswayWebhookDeadLetters
  expr: max by (tenant, subscription) (busway_subscription_dead_letters{OURS}) > 0
  for: 5m
  severity: warning
  summary: Subscription {{ $labels.subscription }} of {{ $labels.tenant }} has dead letters.

- alert: BuswayBusDeadLetters
  expr: max(busway_bus_dead_letters{OURS}) > 0
  for: 5m
  severity: warning
  summary: The bus has dead letters. `busway dlq` lists them.

# Trimming starts at three quarters, so a fuller stream means that a backlog cannot be trimmed.
- alert: BuswayStreamNearlyFull
  expr: >-
    max by (stream)
    (busway_bus_stream_bytes{OURS,stream!~".+_(dead|parked)"} / busway_bus_stream_limit_bytes{OURS}) > 0.8
  for: 5m
  severity: critical
  summary: Stream {{ $labels.stream }} is nearly full. Publishers block when it is.

# From three quarters, a subscription with many dead letters stops at its next failures.
- alert: BuswayDeadLettersNearlyFull
  expr: max by (tenant) (busway_letters_bytes{OURS} / busway_letters_limit_bytes{OURS}) > 0.6
  for: 5m
  severity: critical
  summary: The dead-letter queue of {{ $labels.tenant }} is nearly full. Redrive or purge it, or deliveries will stop.
