select
    trans_id,
    account_id,
    posted_on,
    operation,
    purpose,
    case when direction = 'PRIJEM' then amount else 0 end as credits,
    case when direction = 'PRIJEM' then 0 else amount end as debits,
    balance as reported_balance,
    _op,
    _changed_at,
    _batch_id,
    _seq
from {{ source('bank', 'trans') }}
