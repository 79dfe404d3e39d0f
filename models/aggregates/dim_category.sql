{{ derived_dimension('dim_product', level='category') }}
