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
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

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
