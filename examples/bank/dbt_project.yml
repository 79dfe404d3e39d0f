name: bank
profile: warehouse

# The example lives in the repository, so it reads the kit from there. `whctl init` gives a project its own copy.
macro-paths: [../../macros]

flags:
  send_anonymous_usage_stats: false

vars:
  before_extract: hooks/sample.py
  standard_facts:
    credits: {unit: CZK, adds: fully}
    debits: {unit: CZK, adds: fully}
    balance: {unit: CZK, adds: semi, description: Credits less debits since the account was opened.}

models:
  bank:
    staging:
      +materialized: view
      +schema: staging

snapshots:
  +schema: snapshots
