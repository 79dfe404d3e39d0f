sources:
  - name: pos
    description: The stores' database. Every change overwrites a row.
    database: landing
    config:
      freshness:
        warn_after: {count: 26, period: hour}
        error_after: {count: 3, period: day}
      loaded_at_query: "{{ last_checked(this) }}"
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
          - {name: card_number, data_type: varchar, config: {meta: {whctl: {personal: true}}}}
          - {name: birth_date, data_type: date, config: {meta: {whctl: {personal: true}}}}
          - {name: phone, data_type: varchar, config: {meta: {whctl: {personal: true}}}}
          - {name: city, data_type: varchar}
          - {name: state_code, data_type: varchar}
          - {name: tier, data_type: varchar}
          - {name: points, data_type: integer}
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
          - {name: tender, data_type: varchar}
          - {name: is_self_checkout, data_type: boolean}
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
          - {name: unit_cost, data_type: "decimal(10,2)"}
          - {name: updated_at, data_type: timestamp}

      - name: suppliers
        config:
          meta:
            whctl: {capture: compare, key: [supplier_id]}
        columns:
          - {name: supplier_id, data_type: integer}
          - {name: name, data_type: varchar}
          - {name: terms_days, data_type: integer}

      - name: purchase_orders
        config:
          meta:
            whctl: {capture: timestamp, key: [purchase_order_id], changed_at: updated_at}
        columns:
          - {name: purchase_order_id, data_type: bigint}
          - {name: supplier_id, data_type: integer}
          - {name: store_id, data_type: integer}
          - {name: product_id, data_type: integer}
          - {name: ordered_on, data_type: date}
          - {name: units, data_type: integer}
          - {name: unit_cost, data_type: "decimal(10,2)"}
          - {name: updated_at, data_type: timestamp}

      - name: shipments
        config:
          meta:
            whctl: {capture: timestamp, key: [shipment_id], changed_at: updated_at}
        columns:
          - {name: shipment_id, data_type: bigint}
          - {name: purchase_order_id, data_type: bigint}
          - {name: shipped_on, data_type: date}
          - {name: received_on, data_type: date}
          - {name: units, data_type: integer}
          - {name: updated_at, data_type: timestamp}

      - name: write_offs
        config:
          meta:
            whctl: {capture: compare, key: [write_off_id]}
        columns:
          - {name: write_off_id, data_type: bigint}
          - {name: store_id, data_type: integer}
          - {name: product_id, data_type: integer}
          - {name: counted_on, data_type: date}
          - {name: units, data_type: integer}
