{{ dimension('district_history', key='district_key') }}
