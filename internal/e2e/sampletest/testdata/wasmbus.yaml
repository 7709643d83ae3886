dsn: sqlite://bus.db
databases:
  shop: {dsn: "sqlite://shop.db"}
plugins:
  guest: {path: "${GUEST}", timeout: 10m, record_failures: true, allow: {sql: [shop]}}
transports:
  async: {}
  paused: {}
  orders: {}
  inbox: {type: job}
  metered: {per_key: {rate: 1/h}}
  # It stands for a broker, which cannot commit together with the state.
  remote: {dsn: "sqlite://remote.db"}
routing: {"*": async}
