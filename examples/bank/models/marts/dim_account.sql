{{ dimension(
    'account_history',
    key='account_key',
    outriggers={'household_key': {'to': 'dim_household'}},
    hierarchies={'geography': ['district', 'region']},
) }}
