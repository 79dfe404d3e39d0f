models:
  - name: dim_region
    description: One row per region.
    data_tests: [star]

  - name: dim_month
    description: One row per month.
    data_tests: [star]

  - name: agg_transactions_region_month
    description: Transactions by region and month.
    data_tests: [star]

  - name: agg_transactions_region
    description: Transactions by region.
    data_tests: [star]

  - name: agg_transactions_month
    description: Transactions by month.
    data_tests: [star]
