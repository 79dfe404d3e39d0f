select * from {{ source('journey', 'transactions') }}
