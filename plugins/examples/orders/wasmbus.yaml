plugins:
  orders:
    source: .
    config: {api: "${SHOP_API:-http://127.0.0.1:8090}"}
    allow:
      http:
        - origin: ${SHOP_API:-http://127.0.0.1:8090}
          headers: {Authorization: "Bearer ${SHOP_TOKEN:-sample-token}"}
      handle: [order.*, stock.add]
      dispatch: [order.*]

transports:
  async:
    retry: {max_retries: 2, delay: 500ms}
  payments:
    rate: 20/s
    max_snooze: 1h
    retry: {max_retries: 2, delay: 500ms}

routing:
  order.*: async
  order.charge: payments
  order.refund: payments
  stock.add: []
