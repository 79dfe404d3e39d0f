{{ dimension('household_history', key='household_key', infer_from={'stg_journey__transactions': 'household_id'}) }}
