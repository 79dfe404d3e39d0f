select * from {{ source('bank', 'account') }}
