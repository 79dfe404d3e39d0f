select * from {{ source('bank', 'disp') }}
