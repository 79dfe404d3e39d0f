sources:
  - name: shop
    description: The web shop. It writes its times by the clock in New York.
    database: landing
    config:
      meta:
        whctl:
          url: data/exports
          timezone: America/New_York
    tables:
      - name: accounts
        description: A file of events each week. A person may have several accounts.
        config:
          meta:
            whctl:
              from: shop_accounts_*.jsonl
              capture: feed
              key: [account]
              changed_at: changed_at
              op: op
        columns:
          - {name: account, data_type: varchar}
          - {name: name, data_type: varchar, config: {meta: {whctl: {personal: true}}}}
          - {name: email, data_type: varchar, config: {meta: {whctl: {personal: true}}}}
          - {name: gender, data_type: integer}
          - name: birthday
            data_type: date
            config: {meta: {whctl: {date_format: "%d.%m.%Y", personal: true}}}
          - {name: card, data_type: varchar, config: {meta: {whctl: {personal: true}}}}
          - {name: address, data_type: varchar, config: {meta: {whctl: {personal: true}}}}
          - {name: postcode, data_type: varchar, config: {meta: {whctl: {personal: true}}}}
          - {name: changed_at, data_type: timestamp}

      - name: items
        description: A dated full list every 30 days. W1M000123 is product 123, shipped from warehouse 1.
        config:
          meta:
            whctl: {from: shop_items_*.csv, capture: compare, key: [sku]}
        columns:
          - {name: sku, data_type: varchar}
          - {name: weight, data_type: "decimal(8,2)"}
          - {name: unit, data_type: varchar}

      - name: orders
        config:
          meta:
            whctl: {from: shop_orders_*.csv, capture: append, key: [order_id]}
        columns:
          - {name: order_id, data_type: bigint}
          - {name: account, data_type: varchar}
          - {name: sku, data_type: varchar}
          - {name: ordered_at, data_type: timestamp}
          - {name: amount, data_type: "decimal(10,2)"}
          - {name: currency, data_type: varchar}
