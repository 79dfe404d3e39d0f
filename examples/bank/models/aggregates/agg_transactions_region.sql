{{ aggregate('fct_transactions', ['dim_region'], after='agg_transactions_region_month') }}
