select * from {{ source('bank', 'card') }}
