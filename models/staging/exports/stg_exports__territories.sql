select * from {{ source('exports', 'territories') }}
