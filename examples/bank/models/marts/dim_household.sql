{{ dimension('household_history', key='household_key') }}
