models:
  - name: dim_customer
    description: One row per customer and address. A card seen at a till before its account has a placeholder.
    data_tests: [star]

  - name: dim_points
    description: One row per band of loyalty points.
    data_tests: [star]

  - name: dim_checkout
    description: One row per way of paying.
    data_tests: [star]

  - name: fct_sales
    description: One row per line of a receipt that is not void. A sale with no loyalty card has the unknown customer.
    data_tests: [star]

  - name: fct_returns
    description: One row per item returned.
    data_tests: [star]
