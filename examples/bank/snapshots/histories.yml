snapshots:
  - name: district_history
    relation: ref('stg_bank__district')
    config: {strategy: change_log, unique_key: district_id}

  - name: client_history
    relation: ref('stg_bank__client')
    config: {strategy: change_log, unique_key: client_id}

  - name: household_history
    relation: ref('stg_households')
    config: {strategy: change_log, unique_key: household_id}

  - name: account_history
    relation: ref('stg_accounts')
    config: {strategy: change_log, unique_key: account_id}

  - name: holding_history
    relation: ref('stg_bank__disp')
    config: {strategy: change_log, unique_key: [account_id, client_id]}
