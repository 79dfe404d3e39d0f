{{ dimension('client_history', key='client_key', outriggers={'district_key': {'to': 'dim_district'}}) }}
