{{ flatten('stg_exports__stores', key='store_id', lookups=[{'to': 'stg_exports__territories', 'on': 'territory_id'}]) }}
