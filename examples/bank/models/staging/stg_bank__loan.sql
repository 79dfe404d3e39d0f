select * from {{ source('bank', 'loan') }}
