# Prometheus rules for `warmcut serve --http-port`, scraped under the job name warmcut.
groups:
  - name: warmcut
    rules:
      - alert: WarmcutDown
        expr: up{job="warmcut"} == 0 or warmcut_ready == 0
        for: 5m
        annotations:
          summary: An instance is not running, or cannot reach Kafka.
      - alert: WarmcutNotPublishing
        # Even an idle service commits every few seconds. Of several replicas, only one does.
        expr: time() - max by (job) (warmcut_commit_timestamp_seconds) > 120
        for: 5m
        annotations:
          summary: No instance commits, so the labels stand still.
      - alert: WarmcutFallingBehind
        expr: warmcut_lag > 0 and deriv(warmcut_lag[10m]) > 0
        for: 30m
        annotations:
          summary: Edges come faster than they are read.
      - alert: WarmcutRejectingRecords
        expr: rate(warmcut_rejected_records_total[10m]) > 0.01 * rate(warmcut_records_total[10m])
        for: 10m
        annotations:
          summary: Over 1% of the records go to the rejected topic, which has the reasons.
      - alert: WarmcutBackupStale
        expr: warmcut_backup_lag_seconds > 1800
        annotations:
          summary: A checkpoint has waited half an hour for its backup. The log says why.
