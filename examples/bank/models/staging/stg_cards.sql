{{ flatten('stg_bank__card', key='card_id', lookups=[{'to': 'stg_bank__disp', 'on': 'disp_id'}]) }}
