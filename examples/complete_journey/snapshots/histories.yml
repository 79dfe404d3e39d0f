snapshots:
  - name: product_history
    relation: ref('stg_journey__products')
    config: {strategy: change_log, unique_key: product_id}

  - name: household_history
    relation: ref('stg_journey__demographics')
    config: {strategy: change_log, unique_key: household_id}
