{{ time_dimension() }}
