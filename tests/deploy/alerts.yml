# For `promtool test rules`. A sample a minute; each case lists every alert that fires at its end.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy feed at 3600 times real time, through a handover, fires nothing
    interval: 1m
    input_series:
      - {series: 'up{job="cellprint",instance="a"}', values: 1x60}
      - {series: 'cellprint_partitions', values: 1x60}
      - {series: 'cellprint_open_traces{partition="0",instance="a"}', values: 5x40 stale}
      - {series: 'cellprint_open_traces{partition="0",instance="b"}', values: _x40 5x20}
      - {series: 'cellprint_checkpoint_age_seconds{stage="0"}', values: 30x60}
      - {series: 'cellprint_events_total{outcome="accepted"}', values: 0+60000x60}
      - {series: 'cellprint_events_total{outcome="rejected"}', values: 0+60x60}
      - {series: 'cellprint_lag_records{partition="0"}', values: 2000x60}
      - {series: 'cellprint_watermark_timestamp_seconds{partition="0"}', values: 216000+216000x60}
      - {series: 'cellprint_published_timestamp_seconds', values: 0+216000x60}
      - {series: 'cellprint_window_seconds', values: 3600x60}
      - {series: 'cellprint_windows_total', values: 0+60x60}
      - {series: 'cellprint_split_devices', values: 3x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples: []

  - name: a daily window that is not yet due fires nothing
    interval: 1m
    input_series:
      - {series: 'cellprint_partitions', values: 1x60}
      - {series: 'cellprint_open_traces{partition="0"}', values: 5x60}
      - {series: 'cellprint_watermark_timestamp_seconds{partition="0"}', values: 90000+60x60}
      - {series: 'cellprint_published_timestamp_seconds', values: 0x60}
      - {series: 'cellprint_window_seconds', values: 86400x60}
      - {series: 'cellprint_windows_total', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples: []

  - name: a worker is down
    interval: 1m
    input_series:
      - {series: 'cellprint_partitions', values: 1x60}
      - {series: 'cellprint_open_traces{partition="0"}', values: 5x60}
      - {series: 'up{job="cellprint",instance="a"}', values: 1x40 0x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 42m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="CellprintWorkerDown"}', value: 1}

  - name: nobody holds the Publisher
    interval: 1m
    input_series:
      - {series: 'cellprint_partitions', values: 0x30 stale}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 34m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="CellprintPublisherUnowned"}', value: 1}

  - name: nobody holds a partition
    interval: 1m
    input_series:
      - {series: 'cellprint_partitions', values: 1x60}
      - {series: 'cellprint_open_traces{partition="0"}', values: 5x30 stale}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 34m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="CellprintPartitionsUnowned"}', value: 1}

  - name: the workers fall behind
    interval: 1m
    input_series:
      - {series: 'cellprint_partitions', values: 1x60}
      - {series: 'cellprint_open_traces{partition="0"}', values: 5x60}
      - {series: 'cellprint_events_total{outcome="accepted"}', values: 0+600x60}
      - {series: 'cellprint_lag_records{partition="0"}', values: 0+200x60}
      - {series: 'cellprint_watermark_timestamp_seconds{partition="0"}', values: 0+30x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 25m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="CellprintLagging"}', value: 1}

  - name: one partition stands still
    interval: 1m
    input_series:
      - {series: 'cellprint_partitions', values: 1x60}
      - {series: 'cellprint_open_traces{partition="0"}', values: 5x60}
      - {series: 'cellprint_events_total{outcome="accepted"}', values: 0+60000x60}
      - {series: 'cellprint_lag_records{partition="0"}', values: 10x60}
      - {series: 'cellprint_watermark_timestamp_seconds{partition="0"}', values: 0+60x20 1200x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 30m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="CellprintPartitionStalled"}', value: 1}

  - name: a partition waits long for the gallery
    interval: 1m
    input_series:
      - {series: 'cellprint_partitions', values: 1x60}
      - {series: 'cellprint_open_traces{partition="0"}', values: 5x60}
      - {series: 'cellprint_lag_records{partition="0"}', values: 10x60}
      - {series: 'cellprint_watermark_timestamp_seconds{partition="0"}', values: 0x60}
      - {series: 'cellprint_waiting_for_gallery{partition="0"}', values: 1x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 14m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="CellprintEpochStalled"}', value: 1}

  - name: windows close and are not published
    interval: 1m
    input_series:
      - {series: 'cellprint_partitions', values: 1x60}
      - {series: 'cellprint_open_traces{partition="0"}', values: 5x60}
      - {series: 'cellprint_watermark_timestamp_seconds{partition="0"}', values: 7000+60x60}
      - {series: 'cellprint_published_timestamp_seconds', values: 0x60}
      - {series: 'cellprint_window_seconds', values: 3600x60}
      - {series: 'cellprint_windows_total', values: 1x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 12m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="CellprintPublishingStalled"}', value: 1}

  - name: the feed stops
    interval: 1m
    input_series:
      - {series: 'cellprint_partitions', values: 1x60}
      - {series: 'cellprint_open_traces{partition="0"}', values: 5x60}
      - {series: 'cellprint_events_total{outcome="accepted"}', values: 0+600x20 12000x40}
      - {series: 'cellprint_lag_records{partition="0"}', values: 0x60}
      - {series: 'cellprint_checkpoint_age_seconds{stage="0"}', values: 0+60x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 30m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="CellprintFeedSilent"}', value: 1}

  - name: a twentieth of the events are rejected
    interval: 1m
    input_series:
      - {series: 'cellprint_partitions', values: 1x60}
      - {series: 'cellprint_open_traces{partition="0"}', values: 5x60}
      - {series: 'cellprint_events_total{outcome="accepted"}', values: 0+950x60}
      - {series: 'cellprint_events_total{outcome="rejected"}', values: 0x20 0+50x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 30m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="CellprintRejecting"}', value: 1}

  - name: events flow and no checkpoint is stored
    interval: 1m
    input_series:
      - {series: 'cellprint_partitions', values: 1x60}
      - {series: 'cellprint_open_traces{partition="0"}', values: 5x60}
      - {series: 'cellprint_events_total{outcome="accepted"}', values: 0+600x60}
      - {series: 'cellprint_checkpoint_age_seconds{stage="0"}', values: 0+60x60}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 39m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="CellprintCheckpointsStale"}', value: 1}

  - name: a device appears on two partitions
    interval: 1m
    input_series:
      - {series: 'cellprint_partitions', values: 1x60}
      - {series: 'cellprint_open_traces{partition="0"}', values: 5x60}
      - {series: 'cellprint_split_devices', values: 0x40 2x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 39m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="CellprintDevicesSplit"}', value: 1}
