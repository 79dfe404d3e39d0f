sources:
  - name: bank
    description: Files in the layout of the PKDD'99 financial data set.
    database: landing
    config:
      meta:
        whctl:
          url: ${BANK_DATA}
          date_format: "%y%m%d"
    tables:
      - name: district
        config:
          meta:
            whctl: {capture: compare, key: district_id}
        columns:
          - {name: district_id, data_type: integer, config: {meta: {whctl: {from: A1}}}}
          - {name: district, data_type: varchar, config: {meta: {whctl: {from: A2}}}}
          - {name: region, data_type: varchar, config: {meta: {whctl: {from: A3}}}}
          - {name: inhabitants, data_type: integer, config: {meta: {whctl: {from: A4}}}}

      - name: account
        config:
          meta:
            whctl: {capture: compare, key: account_id}
        columns:
          - {name: account_id, data_type: integer}
          - {name: district_id, data_type: integer}
          - {name: frequency, data_type: varchar}
          - {name: opened_on, data_type: date, config: {meta: {whctl: {from: date}}}}

      - name: client
        config:
          meta:
            whctl: {capture: compare, key: client_id}
        columns:
          - {name: client_id, data_type: integer}
          - {name: birth_number, data_type: varchar}
          - {name: district_id, data_type: integer}

      # With the role in the key, a holder who becomes the owner leaves one row and starts another.
      - name: disp
        config:
          meta:
            whctl: {capture: compare, key: [disp_id, account_id, role]}
        columns:
          - {name: disp_id, data_type: integer}
          - {name: client_id, data_type: integer}
          - {name: account_id, data_type: integer}
          - {name: role, data_type: varchar, config: {meta: {whctl: {from: type}}}}

      - name: card
        config:
          meta:
            whctl: {capture: compare, key: card_id}
        columns:
          - {name: card_id, data_type: integer}
          - {name: disp_id, data_type: integer}
          - {name: card_type, data_type: varchar, config: {meta: {whctl: {from: type}}}}
          - {name: issued_on, data_type: date, config: {meta: {whctl: {from: issued}}}}

      - name: loan
        config:
          meta:
            whctl: {capture: compare, key: loan_id}
        columns:
          - {name: loan_id, data_type: integer}
          - {name: account_id, data_type: integer}
          - {name: granted_on, data_type: date, config: {meta: {whctl: {from: date}}}}
          - {name: principal, data_type: "decimal(12,2)", config: {meta: {whctl: {from: amount}}}}
          - {name: months, data_type: integer, config: {meta: {whctl: {from: duration}}}}
          - {name: status, data_type: varchar}

      # trans.asc, or parts named for their period, such as trans_1993.asc.
      - name: trans
        config:
          meta:
            whctl: {from: "trans[._][a0-9]*", capture: append, key: trans_id}
        columns:
          - {name: trans_id, data_type: bigint}
          - {name: account_id, data_type: integer}
          - {name: posted_on, data_type: date, config: {meta: {whctl: {from: date}}}}
          - {name: direction, data_type: varchar, config: {meta: {whctl: {from: type}}}}
          - {name: operation, data_type: varchar}
          - {name: purpose, data_type: varchar, config: {meta: {whctl: {from: k_symbol}}}}
          - {name: amount, data_type: "decimal(12,2)"}
          - {name: balance, data_type: "decimal(12,2)"}
