select * from {{ source('exports', 'returns') }}
