select * from {{ source('bank', 'district') }}
