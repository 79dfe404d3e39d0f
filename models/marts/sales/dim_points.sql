{{ mini_dimension('customer_points_history', key='points_key', columns=['points_band']) }}
