models:
  - name: dim_category
    description: One row per category and department.
    data_tests: [star]

  - name: dim_region
    description: One row per region.
    data_tests: [star]

  - name: dim_month
    description: One row per month.
    data_tests: [star]

  - name: agg_sales_category_day
    description: Sales by category and day.
    data_tests: [star]

  - name: agg_sales_category_region_month
    description: Sales by category, region and month.
    data_tests: [star]

  - name: agg_inventory_category_region_day
    description: Stock by category, region and day. It keeps the day, since stock does not add up over time.
    data_tests: [star]
