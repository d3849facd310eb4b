# Run history stays in .dagster/, whether or not DAGSTER_HOME is set.
run_storage:
  module: dagster._core.storage.runs
  class: SqliteRunStorage
  config: { base_dir: .dagster/history }
event_log_storage:
  module: geoloc_pipeline.defs.history
  class: EventLog
  config: { base_dir: .dagster/history/runs }
schedule_storage:
  module: dagster._core.storage.schedules
  class: SqliteScheduleStorage
  config: { base_dir: .dagster/schedules }
telemetry:
  enabled: false
nux:
  enabled: false
