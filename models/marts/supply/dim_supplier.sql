{{ dimension('supplier_history', key='supplier_key') }}
