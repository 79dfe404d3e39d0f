{{ dimension('customer_history', key='customer_key', infer_from={'stg_pos__receipts': 'customer_id'}) }}
