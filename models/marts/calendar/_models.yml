models:
  - name: dim_date
    description: One row per day, for every year that a fact reaches.
    data_tests: [star]

  - name: dim_time
    description: One row per minute of the day.
    data_tests: [star]
