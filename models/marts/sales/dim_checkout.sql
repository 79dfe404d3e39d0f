{{ junk_dimension('stg_pos__receipts', key='checkout_key', columns=['tender', 'is_self_checkout']) }}
