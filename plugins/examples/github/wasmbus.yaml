plugins:
  github:
    source: .
    config: {webhook: "${NOTICE_URL:-}"}
    allow:
      http: ["${NOTICE_ORIGIN:-http://127.0.0.1:8091}"]
      handle: [github.*, notice.*]
      dispatch: [notice.*]

transports:
  async: {}
  notices:
    rate: 10/s
    retry: {max_retries: 5, delay: 1s}

routing:
  "*": async
  notice.post: notices

webhooks:
  github:
    type: github.{X-GitHub-Event}
    signature: github
    # Anyone can read this default. Remove it before you listen beyond loopback.
    secret: ${GITHUB_SECRET:-not-a-secret}
    unique: {header: X-GitHub-Delivery, for: 3d}
