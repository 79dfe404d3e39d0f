name: complete_journey
profile: warehouse

# The example lives in the repository, so it reads the kit from there. `whctl init` gives a project its own copy.
macro-paths: [../../macros]

flags:
  send_anonymous_usage_stats: false

vars:
  before_extract: hooks/find_data.py

models:
  complete_journey:
    staging:
      +materialized: view
      +schema: staging

snapshots:
  +schema: snapshots
