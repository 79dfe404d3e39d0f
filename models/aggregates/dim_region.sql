{{ derived_dimension('dim_store', level='region') }}
