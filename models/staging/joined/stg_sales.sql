{{ header_lines(
    header='stg_pos__receipts',
    lines='stg_pos__receipt_lines',
    grain=['receipt_id', 'line_number'],
    on='receipt_id',
) }}
