{{ aggregate('fct_inventory', ['dim_category', 'dim_region', 'dim_date']) }}
