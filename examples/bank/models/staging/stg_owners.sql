-- A household is the clients who share accounts, and is known by the one who owns them.
select
    account_id,
    client_id as household_id,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ ref('stg_bank__disp') }}
where role = 'OWNER'
