{{ dimension(
    'product_history',
    key='product_key',
    hierarchies={'merchandise': ['category', 'department'], 'brands': ['brand']},
) }}
