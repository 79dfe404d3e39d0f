{{ aggregate('fct_transactions', ['dim_month'], after='agg_transactions_region_month') }}
