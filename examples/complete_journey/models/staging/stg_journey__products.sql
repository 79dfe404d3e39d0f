select * from {{ source('journey', 'products') }}
