tests:
  - name: an error is retried and then parked, with its code
    steps:
      - dispatch: {type: conf.fail, body: {message: "refusé 100%s", code: card}}
      - consume: {deliveries: 3, failed: 1}
      - retried: {delays: [1s, 2s]}
      - parked: [{type: conf.fail, handler: conformance/fail, kind: error, code: card, error: "refusé 100%s"}]

  - name: a handler sees which attempt it is on
    steps:
      - dispatch: {type: conf.fail, body: {message: not yet, until: 3}}
      - consume: {deliveries: 3}
      - handled: [{type: conf.fail, attempt: 3, result: null}]

  - name: a permanent error is not retried
    steps:
      - dispatch: {type: conf.fail, body: {message: never, code: gone, permanent: true}}
      - consume: {deliveries: 1, failed: 1}
      - parked: [{kind: permanent, code: gone, error: never}]

  - name: an error can name its wait
    steps:
      - dispatch: {type: conf.fail, body: {message: busy, retry_after: 90500, until: 2}}
      - consume: {handled: 1}
      - retried: {delays: [90500ms]}

  - name: a wrong shape is not retried
    steps:
      - dispatch: {type: conf.fail, body: {message: 7}}
      - consume: {deliveries: 1, failed: 1}
      - parked: [{kind: permanent, error: "message:"}]

  # Its kind is "trap" where it ends the instance, and "error" where it is an exception.
  - name: a panic is retried, its message is in the failure, and the plugin goes on
    steps:
      - dispatch: {type: conf.panic, body: {message: "héllo 100%s"}}
      - consume: {deliveries: 3, failed: 1}
      - parked: [{type: conf.panic, error: "héllo 100%s"}]
      - dispatch: {type: conf.length, body: {text: abc}}
        expect: {result: 3}

  - name: a hook sees the failed message and its error
    steps:
      - dispatch: {type: conf.fail, body: {message: refusé}, on_failure: {type: conf.hook}}
      - consume: {handled: 1, failed: 1}
      - handled:
          - type: conf.hook
            result: {type: conf.fail, message: refusé, kind: error, error: refusé, attempts: 3}

  - name: a snooze spends no retry, and the plugin reads the host's clock
    now: 2030-01-01T00:00:00Z
    steps:
      - dispatch: {type: conf.snooze, body: {ms: 60000, until: 1893456120000}} # two minutes on
      - consume: {deliveries: 1, handled: 0}
      - advance: 1m
      - consume: {deliveries: 1, handled: 0}
      - advance: 1m
      - consume: {handled: 1}
      - snoozed: {delays: [1m, 1m]}
      - handled: [{type: conf.snooze, attempt: 1}]
