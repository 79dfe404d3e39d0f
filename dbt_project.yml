name: warehouse
profile: warehouse
require-dbt-version: ">=1.11.0"

test-paths: [tests/dbt]

flags:
  send_anonymous_usage_stats: false

vars:
  timezone: UTC # calendar days, and the dates in file names, are counted in this zone
  before_extract: hooks/simulate.py

models:
  warehouse:
    +materialized: table
    staging:
      +materialized: view
      +schema: staging

snapshots:
  +schema: snapshots

seeds:
  +schema: seeds
