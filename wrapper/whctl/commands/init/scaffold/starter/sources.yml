# Declare each database or folder here. This example shows the shape: uncomment it, and make it yours.
#
# sources:
#   - name: shop
#     database: landing
#     config:
#       freshness:
#         warn_after: {count: 26, period: hour}
#         error_after: {count: 3, period: day}
#       loaded_at_query: "{{ last_checked(this) }}"
#       meta:
#         whctl:
#           url: sqlite:///data/shop.db     # or postgresql://…, mysql://…, or a folder of files
#     tables:
#       - name: customers
#         config:
#           meta:
#             whctl:
#               capture: timestamp          # or compare, static, append, feed
#               key: [customer_id]
#               changed_at: updated_at
#         columns:
#           - {name: customer_id, data_type: bigint}
#           - {name: state, data_type: varchar}
#           - {name: updated_at, data_type: timestamp}
