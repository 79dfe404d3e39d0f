models:
  - name: dim_date
    description: One row per day.
    data_tests: [star]

  - name: dim_district
    description: One row per district. An outrigger of the client.
    data_tests: [star]

  - name: dim_client
    description: One row per client.
    data_tests: [star]

  - name: dim_household
    description: One row per household. An outrigger of the account.
    data_tests: [star]

  - name: dim_account
    description: One row per account, with its branch's district and region.
    data_tests: [star]

  - name: dim_transaction_type
    description: One row per operation and purpose.
    data_tests: [star]

  - name: bridge_holders
    description: One row per holder of an account, with equal weights.
    data_tests: [star]

  - name: fct_transactions
    description: One row per transaction.
    data_tests: [star]

  - name: fct_loans
    description: One row per loan.
    data_tests: [star]

  - name: fct_cards
    description: One row per card.
    data_tests: [star]

  - name: fct_account_months
    description: The core fact. One row per account and month, from its first transaction on.
    data_tests: [star]

  - name: fct_loan_account_months
    description: A custom fact, for accounts that have a loan.
    data_tests: [star]

  - name: fct_card_account_months
    description: A custom fact, for accounts that have a card.
    data_tests: [star]
