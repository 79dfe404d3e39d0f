{{ dimension('store_history', key='store_key') }}
