# For promtool. OURS stands for the labels of the release's pods.
rule_files: [rules.yaml]
tests:
  - name: healthy, beside another release that is not
    interval: 1m
    input_series:
      - {series: 'busway_store_up{OURS,pod="a"}', values: 1+0x30}
      - {series: 'busway_store_up{OURS,pod="b"}', values: 0+0x30}
      - {series: 'busway_subscription_oldest_age_seconds{OURS}', values: 900+0x30}
      - {series: 'busway_subscription_dead_letters{OURS}', values: 0+0x30}
      - {series: 'busway_bus_backlog_events{OURS}', values: 100000+0x30}
      - {series: 'busway_bus_dead_letters{OURS}', values: 0+0x30}
      - {series: 'busway_bus_dead_letters{service="other"}', values: 9+0x30}
      - {series: 'busway_bus_stream_bytes{OURS}', values: 75+0x30}
      - {series: 'busway_bus_stream_limit_bytes{OURS}', values: 100+0x30}
      - {series: 'busway_subscription_failing{OURS}', values: 0+0x30}
      - {series: 'busway_subscription_suspended{OURS}', values: 0+0x30}
      - {series: 'busway_subscription_overflow_bytes{OURS}', values: 25+0x30}
      - {series: 'busway_subscription_overflow_limit_bytes{OURS}', values: 100+0x30}
      - {series: 'busway_letters_bytes{OURS}', values: 60+0x30}
      - {series: 'busway_letters_limit_bytes{OURS}', values: 100+0x30}
      - {series: 'busway_subscription_skipped_events_total{OURS}', values: 7+0x30}
      - {series: 'busway_capture_discarded_events_total{OURS}', values: 7+0x30}
      - {series: 'busway_relay_skipped_events_total{OURS}', values: 7+0x30}
      - {series: 'busway_overflow_bytes{OURS}', values: 50+0x30}
      - {series: 'busway_overflow_limit_bytes{OURS}', values: 100+0x30}
      - {series: 'busway_log_bytes{OURS}', values: 92+0x30}
      - {series: 'busway_log_limit_bytes{OURS}', values: 100+0x30}
      - {series: 'busway_log_durable_events{OURS,tenant="durable"}', values: 250000+0x30}
      - {series: 'busway_bus_stream_share{OURS}', values: 0.25+0x30}
      - {series: 'busway_bus_parked_keys{OURS}', values: 0+0x10 1+0x20}
      - {series: 'busway_bus_parked_events{OURS}', values: 10000+0x30}
      # These two streams are as large as their content needs, so they are always nearly full.
      - {series: 'busway_bus_stream_bytes{OURS,stream="busway_parked"}', values: 33554432+0x30}
      - {series: 'busway_bus_stream_limit_bytes{OURS,stream="busway_parked"}', values: 34603008+0x30}
      - {series: 'busway_bus_stream_bytes{OURS,stream="busway_dead"}', values: 268435456+0x30}
      - {series: 'busway_bus_stream_limit_bytes{OURS,stream="busway_dead"}', values: 269484032+0x30}
      - {series: 'busway_bus_stream_bytes{OURS,stream="busway_scheduled"}', values: 50+0x30}
      - {series: 'busway_bus_stream_limit_bytes{OURS,stream="busway_scheduled"}', values: 100+0x30}
      # The tenants have 34,232 MiB, and three fifths of that is 20,539 MiB.
      - {series: 'busway_tenant_disk_bytes{OURS,tenant="big",pod="a"}', values: 10485760000+0x30}
      - {series: 'busway_overflow_bytes{OURS,tenant="big",pod="a"}', values: 11050942464+0x30}
      - {series: 'busway_tenant_disk_bytes{OURS,tenant="big",pod="b"}', values: 10485760000+0x30}
      - {series: 'busway_overflow_bytes{OURS,tenant="big",pod="b"}', values: 11050942464+0x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertname!="BuswayBusKeysParked"}', eval_time: 20m, exp_samples: []}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 20m, exp_samples: []}

  - name: each fault alerts once, however many nodes report it
    interval: 1m
    input_series:
      - {series: 'busway_subscription_oldest_age_seconds{OURS,pod="a"}', values: 901+0x30}
      - {series: 'busway_subscription_oldest_age_seconds{OURS,pod="b"}', values: 901+0x30}
      - {series: 'busway_subscription_dead_letters{OURS}', values: 1+0x30}
      - {series: 'busway_bus_backlog_events{OURS}', values: 100001+0x30}
      - {series: 'busway_bus_dead_letters{OURS}', values: 1+0x30}
      - {series: 'busway_bus_stream_bytes{OURS}', values: 81+0x30}
      - {series: 'busway_bus_stream_limit_bytes{OURS}', values: 100+0x30}
      - {series: 'busway_subscription_failing{OURS}', values: 1+0x30}
      - {series: 'busway_subscription_suspended{OURS}', values: 1+0x30}
      - {series: 'busway_subscription_overflow_bytes{OURS}', values: 81+0x30}
      - {series: 'busway_subscription_overflow_limit_bytes{OURS}', values: 100+0x30}
      - {series: 'busway_letters_bytes{OURS}', values: 81+0x30}
      - {series: 'busway_letters_limit_bytes{OURS}', values: 100+0x30}
      - {series: 'busway_subscription_skipped_events_total{OURS}', values: 0+1x30}
      - {series: 'busway_capture_discarded_events_total{OURS}', values: 0+1x30}
      - {series: 'busway_relay_skipped_events_total{OURS}', values: 0+1x30}
      - {series: 'busway_overflow_bytes{OURS}', values: 51+0x30}
      - {series: 'busway_overflow_limit_bytes{OURS}', values: 100+0x30}
      - {series: 'busway_log_bytes{OURS}', values: 93+0x30}
      - {series: 'busway_log_limit_bytes{OURS}', values: 100+0x30}
      - {series: 'busway_log_durable_events{OURS,tenant="durable"}', values: 256000+0x30}
      - {series: 'busway_bus_stream_share{OURS}', values: 0.26+0x30}
      - {series: 'busway_bus_parked_keys{OURS}', values: 1+0x30}
      - {series: 'busway_bus_parked_events{OURS}', values: 10001+0x30}
      # These two streams are as large as their content needs, so they are always nearly full.
      - {series: 'busway_bus_stream_bytes{OURS,stream="busway_parked"}', values: 33554433+0x30}
      - {series: 'busway_bus_stream_limit_bytes{OURS,stream="busway_parked"}', values: 34603008+0x30}
      - {series: 'busway_bus_stream_bytes{OURS,stream="busway_dead"}', values: 268435457+0x30}
      - {series: 'busway_bus_stream_limit_bytes{OURS,stream="busway_dead"}', values: 269484032+0x30}
      - {series: 'busway_bus_stream_bytes{OURS,stream="busway_scheduled"}', values: 51+0x30}
      - {series: 'busway_bus_stream_limit_bytes{OURS,stream="busway_scheduled"}', values: 100+0x30}
      # The tenants have 34,232 MiB, and three fifths of that is 20,539 MiB.
      - {series: 'busway_tenant_disk_bytes{OURS,tenant="big",pod="a"}', values: 10485760000+0x30}
      - {series: 'busway_overflow_bytes{OURS,tenant="big",pod="a"}', values: 11051991040+0x30}
      - {series: 'busway_tenant_disk_bytes{OURS,tenant="big",pod="b"}', values: 10485760000+0x30}
      - {series: 'busway_overflow_bytes{OURS,tenant="big",pod="b"}', values: 11051991040+0x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="BuswayStoreDown"}', value: 1}
          - {labels: '{alertname="BuswayWebhookBacklog"}', value: 1}
          - {labels: '{alertname="BuswayWebhookFailing"}', value: 1}
          - {labels: '{alertname="BuswayWebhookSuspended"}', value: 1}
          - {labels: '{alertname="BuswayWebhookOverflowFilling"}', value: 1}
          - {labels: '{alertname="BuswayWebhookOverflowNearlyFull"}', value: 1}
          - {labels: '{alertname="BuswayBusBacklog"}', value: 1}
          - {labels: '{alertname="BuswayWebhookDeadLetters"}', value: 1}
          - {labels: '{alertname="BuswayBusDeadLetters"}', value: 1}
          - {labels: '{alertname="BuswayStreamNearlyFull"}', value: 1}
          - {labels: '{alertname="BuswayDeadLettersNearlyFull"}', value: 1}
          - {labels: '{alertname="BuswayWebhookSkipping"}', value: 1}
          - {labels: '{alertname="BuswayTenantOverflowFilling"}', value: 1}
          - {labels: '{alertname="BuswayLogNotTrimmed"}', value: 2}
          - {labels: '{alertname="BuswayTenantSpaceFilling"}', value: 1}
          - {labels: '{alertname="BuswayBusGroupFillingStream"}', value: 1}
          - {labels: '{alertname="BuswayBusKeysParked"}', value: 1}
          - {labels: '{alertname="BuswayBusManyParkedEvents"}', value: 1}
          - {labels: '{alertname="BuswayBusParkingFilling"}', value: 1}
          - {labels: '{alertname="BuswayBusDeadLettersFilling"}', value: 1}
          - {labels: '{alertname="BuswayScheduleFilling"}', value: 1}
          - {labels: '{alertname="BuswayCaptureDiscarding"}', value: 1}
          - {labels: '{alertname="BuswayRelaySkipping"}', value: 1}
