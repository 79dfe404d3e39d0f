{{ junk_dimension('stg_bank__trans', key='transaction_type_key', columns=['operation', 'purpose']) }}
