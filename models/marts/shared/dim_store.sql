{{ dimension('store_history', key='store_key', hierarchies={'geography': ['territory', 'region']}) }}
