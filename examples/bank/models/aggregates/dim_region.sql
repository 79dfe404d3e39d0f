{{ derived_dimension('dim_account', level='region') }}
