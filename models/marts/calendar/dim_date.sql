{{ date_dimension(fiscal_year_starts=2, holidays='holidays') }}
