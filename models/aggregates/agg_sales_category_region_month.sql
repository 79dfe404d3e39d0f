{{ aggregate('fct_sales', ['dim_category', 'dim_region', 'dim_month']) }}
