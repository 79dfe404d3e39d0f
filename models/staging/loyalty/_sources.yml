sources:
  - name: loyalty
    description: The loyalty scheme's mainframe.
    database: landing
    config:
      meta:
        whctl:
          url: data/exports
    tables:
      - name: members
        description: A dated full list every 30 days, in EBCDIC.
        config:
          meta:
            whctl:
              from: loyalty_*.dat
              capture: compare
              key: [card_number]
              encoding: cp037
              layout:
                - {name: card_number, width: 10}
                - {name: surname, width: 20}
                - {name: forename, width: 15}
                - {name: sex, width: 1}
                - {name: born, width: 8}
        columns:
          - {name: card_number, data_type: varchar, config: {meta: {whctl: {personal: true}}}}
          - {name: surname, data_type: varchar, config: {meta: {whctl: {personal: true}}}}
          - {name: forename, data_type: varchar, config: {meta: {whctl: {personal: true}}}}
          - {name: sex, data_type: varchar}
          - name: born
            data_type: date
            config: {meta: {whctl: {date_format: "%Y%m%d", personal: true}}}
