{{ aggregate('fct_transactions', ['dim_region', 'dim_month']) }}
