models:
  - name: dim_date
    description: One row per day, for every year that a fact reaches.
    data_tests: [star]
