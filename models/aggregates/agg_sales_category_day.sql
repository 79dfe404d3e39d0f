{{ aggregate('fct_sales', ['dim_category', 'dim_date']) }}
