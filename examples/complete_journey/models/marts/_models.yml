models:
  - name: dim_date
    data_tests: [star]

  - name: dim_product
    description: One row per product in the master file.
    data_tests: [star]

  - name: dim_household
    description: One row per household. Those with no demographics are inferred from their purchases.
    data_tests: [star]

  - name: fct_sales
    description: One row per product in a basket. A product that the master file lacks is on the unknown member.
    data_tests: [star]
