name: warehouse
profile: warehouse
require-dbt-version: ">=1.11.0"

test-paths: [tests/dbt]

flags:
  send_anonymous_usage_stats: false

vars:
  timezone: UTC # calendar days, and the dates in file names, are counted in this zone
  before_extract: hooks/simulate.py
  standard_facts:
    revenue: {unit: USD, adds: fully, description: "What customers paid, before returns."}
    cost: {unit: USD, adds: fully, description: What the goods sold had cost.}
    margin: {unit: USD, adds: fully, formula: revenue - cost}
    margin_rate: {unit: share, adds: never, ratio: [margin, revenue]}
    units_sold: {unit: each, adds: fully}
    units_on_hand: {unit: each, adds: semi, description: Stock at the close of the day.}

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
