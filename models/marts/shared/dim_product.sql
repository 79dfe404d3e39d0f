{{ dimension('product_history', key='product_key') }}
