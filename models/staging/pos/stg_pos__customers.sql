select
    customers.customer_id,
    customers.card_number,
    customers.birth_date,
    customers.phone,
    customers.city,
    states.state,
    customers.tier,
    customers._op,
    customers._changed_at,
    customers._batch_id,
    customers._seq
from {{ source('pos', 'customers') }} as customers
left join {{ ref('states') }} as states on customers.state_code = states.state_code
