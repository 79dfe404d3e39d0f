models:
  - name: dim_product
    description: One row per product and classification (brand, category, department).
    data_tests: [star]

  - name: dim_store
    description: One row per store and its format, territory and region.
    data_tests: [star]
