{{ bridge('holding_history', key='holders_key', group='account_id', member={'client_key': {'to': 'dim_client'}}) }}
