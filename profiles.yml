warehouse:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      # `whctl refresh` sets the variable to its private copy. Plain dbt builds in place.
      path: "{{ env_var('WHCTL_WAREHOUSE', 'warehouse.duckdb') }}"
      threads: 2 # one model's Jinja runs beside another's SQL, which DuckDB spreads over every core
      config_options:
        storage_compatibility_version: v1.4.0 # so that BI drivers built on DuckDB 1.x can open the file
      plugins:
        - module: whctl.build.plugin # attaches landing.duckdb

    # For `--target dev`, which starts from a copy of the files above and never writes to them.
    dev:
      type: duckdb
      path: "{{ env_var('WHCTL_WAREHOUSE', 'dev/warehouse.duckdb') }}"
      threads: 2
      config_options:
        storage_compatibility_version: v1.4.0
      plugins:
        - module: whctl.build.plugin

    # For `--target trino`, which needs the `trino` extra. It takes any of dbt-trino's settings.
    trino:
      type: trino
      host: "{{ env_var('TRINO_HOST', '127.0.0.1') }}"
      port: "{{ env_var('TRINO_PORT', '8080') | int }}"
      user: whctl
      catalog: "{{ env_var('TRINO_CATALOG', 'warehouse') }}" # of Iceberg tables, for this warehouse alone
      schema: main
      threads: 3
      whctl: # batches go to Iceberg through Parquet files in this folder, which this Hive catalog reads
        staging_catalog: hive
        staging_location: "{{ env_var('TRINO_STAGING') }}"
