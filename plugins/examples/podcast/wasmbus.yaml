plugins:
  podcast:
    source: .
    config: {cdn: "${CDN_URL:-https://cdn.example.com}"}
    allow:
      handle: [podcast.*]
      dispatch: []

transports:
  async:
    retry: {max_retries: 3, delay: 500ms}

routing:
  podcast.*: async
