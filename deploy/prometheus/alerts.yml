# Every duration is wall time, so the rules hold at any speed of the feed. They assume one deployment.
groups:
  - name: cellprint
    rules:
      - alert: CellprintWorkerDown
        expr: up{job="cellprint"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.instance }} does not answer. Read the last lines of its log."

      - alert: CellprintPublisherUnowned
        expr: absent(cellprint_partitions)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker holds the Publisher, so no counts are published. Start a worker, or check the broker."

      - alert: CellprintPartitionsUnowned
        expr: max(cellprint_partitions) - (count(max by (partition) (cellprint_open_traces)) or vector(0)) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker holds {{ $value }} of the partitions. Check the workers and the scrape targets."

      - alert: CellprintLagging
        expr: sum(max by (partition) (cellprint_lag_records)) > 300 * sum(rate(cellprint_events_total[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The unread records are more than five minutes' work. Add workers, up to one for each partition."

      - alert: CellprintPartitionStalled
        expr: >-
          max by (partition) (cellprint_lag_records) > 0
          unless max by (partition) (changes(cellprint_watermark_timestamp_seconds[10m])) > 0
          unless max by (partition) (cellprint_waiting_for_gallery) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Partition {{ $labels.partition }} has unread records, yet its clock stands still. Read its worker's log."

      - alert: CellprintEpochStalled
        expr: max by (partition) (cellprint_waiting_for_gallery) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Partition {{ $labels.partition }} waits for another to end its epoch. Find the lowest watermark."

      - alert: CellprintPublishingStalled
        expr: >-
          min(max by (partition) (cellprint_watermark_timestamp_seconds)) - max(cellprint_published_timestamp_seconds)
            > 2 * max(cellprint_window_seconds)
          unless sum(increase(cellprint_windows_total[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Every partition has passed a window that is not published. Read the log of the Publisher's worker."

      - alert: CellprintFeedSilent
        expr: sum(increase(cellprint_events_total[10m])) == 0 unless sum(cellprint_lag_records) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No event has arrived for 15 minutes. Check the producer or the bridge."

      - alert: CellprintRejecting
        expr: sum(rate(cellprint_events_total{outcome="rejected"}[5m])) / sum(rate(cellprint_events_total[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of events are rejected. The rejected topic gives the reasons."

      - alert: CellprintCheckpointsStale
        expr: >-
          min by (stage) (cellprint_checkpoint_age_seconds) > 1800
          and on () sum(rate(cellprint_events_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Stage {{ $labels.stage }} has stored no checkpoint for half an hour. Check the state store's disk."

      - alert: CellprintDevicesSplit
        expr: max(delta(cellprint_split_devices[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Some devices arrive on two partitions. Make every producer use one partitioner, or use the bridge."
