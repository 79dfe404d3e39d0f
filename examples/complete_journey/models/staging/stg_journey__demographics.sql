select * from {{ source('journey', 'demographics') }}
