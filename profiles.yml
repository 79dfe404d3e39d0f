warehouse:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      # `whctl refresh` sets the variable to its private copy. Plain dbt builds in place.
      path: "{{ env_var('WHCTL_WAREHOUSE', 'warehouse.duckdb') }}"
      threads: 1 # DuckDB already spreads each statement over every core
      config_options:
        storage_compatibility_version: v1.4.0 # so that BI drivers built on DuckDB 1.x can open the file
      plugins:
        - module: whctl.build.plugin # attaches landing.duckdb
