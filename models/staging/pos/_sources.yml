sources:
  - name: pos
    description: The tills' database. Every change overwrites a row.
    database: landing
    config:
      meta:
        whctl:
          url: sqlite:///data/pos.db
    tables:
      - name: customers
        config:
          meta:
            whctl: {capture: timestamp, key: [customer_id], changed_at: updated_at}
        columns:
          - {name: customer_id, data_type: bigint}
          - {name: card_number, data_type: varchar}
          - {name: birth_date, data_type: date}
          - {name: phone, data_type: varchar}
          - {name: city, data_type: varchar}
          - {name: state_code, data_type: varchar}
          - {name: tier, data_type: varchar}
          - {name: updated_at, data_type: timestamp}

      - name: departments
        config:
          meta:
            whctl: {capture: compare, key: [department_id]}
        columns:
          - {name: department_id, data_type: integer}
          - {name: name, data_type: varchar}

      - name: categories
        config:
          meta:
            whctl: {capture: compare, key: [category_id], changed_at: updated_at}
        columns:
          - {name: category_id, data_type: integer}
          - {name: name, data_type: varchar}
          - {name: department_id, data_type: integer}
          - {name: updated_at, data_type: timestamp}

      - name: receipts
        config:
          meta:
            whctl: {capture: timestamp, key: [receipt_id], changed_at: updated_at}
        columns:
          - {name: receipt_id, data_type: bigint}
          - {name: store_id, data_type: integer}
          - {name: customer_id, data_type: bigint}
          - {name: sold_at, data_type: timestamp}
          - {name: status, data_type: varchar}
          - {name: updated_at, data_type: timestamp}

      - name: receipt_lines
        config:
          meta:
            whctl: {capture: timestamp, key: [receipt_id, line_number], changed_at: updated_at}
        columns:
          - {name: receipt_id, data_type: bigint}
          - {name: line_number, data_type: integer}
          - {name: product_id, data_type: integer}
          - {name: quantity, data_type: integer}
          - {name: unit_price, data_type: "decimal(10,2)"}
          - {name: updated_at, data_type: timestamp}
