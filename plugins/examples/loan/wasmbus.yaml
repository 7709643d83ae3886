dsn: ${DATABASE_URL:-sqlite://wasmbus.db}

plugins:
  loan:
    source: .
    config:
      max_amount: 50000
      bureau: ${BUREAU_URL:-https://bureau.example.com}
    allow:
      http:
        - origin: ${BUREAU_URL:-https://bureau.example.com}
          headers: {Authorization: "Bearer ${BUREAU_TOKEN}"}

transports:
  async:
    retry: {max_retries: 2, delay: 10s}

# loan.apply and loan.refer have no route, so they run inline.
routing:
  loan.score: async
