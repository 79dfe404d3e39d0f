{{ date_dimension() }}
