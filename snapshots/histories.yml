snapshots:
  - name: customer_history
    relation: ref('stg_pos__customers')
    config:
      strategy: change_log
      unique_key: customer_id
      meta:
        whctl:
          type_0: [birth_date]
          type_1: [phone, card_number]
          type_3: [tier]

  - name: product_history
    relation: ref('stg_products')
    config:
      strategy: change_log
      unique_key: product_id
      meta:
        whctl:
          type_1: [product_name]

  - name: store_history
    relation: ref('stg_stores')
    config:
      strategy: change_log
      unique_key: store_id
