tests:
  - name: a handler sees its envelope
    now: 2030-01-01T00:00:00.123Z
    steps:
      - dispatch: {type: conf.envelope, id: m-1, correlation: c-1, headers: {tenant: Zoë, empty: ""}}
        expect:
          result:
            {id: m-1, type: conf.envelope, attempt: 1, sent_at: 1893456000123, correlation: c-1, cause: "",
             headers: {tenant: Zoë, empty: ""}}

  - name: a step has a cause, and inherits its correlation
    steps:
      - dispatch: {type: conf.typed, id: m-1, correlation: c-1, chain: [{type: conf.envelope}]}
      - handled: {type: conf.envelope, result_has: {cause: m-1, correlation: c-1}}

  - name: a dispatched message has every stamp that it was given
    steps:
      - dispatch: {type: conf.dispatch, body: {n: -9007199254740993}}
      - queued:
          transport: async
          messages:
            - type: conf.raw
              body: -9007199254740993
              headers: {k: v}
              chain:
                - {type: conf.results, body: {name: first}}
                - {type: conf.fail, body: {message: boom, permanent: true}, delay: 1s}
              on_failure: conf.hook
            - {type: conf.raw, body: once, chain: [], on_failure: null}
      - handled: [conf.dispatch, {type: conf.raw, body: inline}]

  - name: a dispatched chain passes a result on, waits, fails and fires its hook
    steps:
      - dispatch: {type: conf.dispatch, body: {n: 7}}
      - consume: {handled: 2}
      - handled: {type: conf.results, result: !!binary Bw==} # 07
      - advance: 1s
      - consume: {handled: 1, failed: 1}
      - handled:
          type: conf.hook
          result: {type: conf.fail, message: boom, kind: permanent, error: boom, attempts: 1}

  - name: a unique key holds for as long as it says
    steps:
      - dispatch: {type: conf.dispatch, body: {n: 1}}
      - advance: 59s
      - dispatch: {type: conf.dispatch, body: {n: 2}}
      - queued: {transport: async, body: once, count: 1}
      - advance: 2s
      - dispatch: {type: conf.dispatch, body: {n: 3}}
      - queued: {transport: async, body: once, count: 2}

  - name: a step reads the results that were kept, and no others
    steps:
      - dispatch:
          type: conf.config
          body: {key: largest}
          as: größe
          chain:
            - {type: conf.length, body: {text: abc}}
            - {type: conf.results, body: {name: größe}}
            - {type: conf.results, body: {name: constructor}}
        expect: {kind: permanent, code: missing}
      - handled: {type: conf.results, messages: [{result: 18446744073709551615}]}

  - name: a kept null is a result
    steps:
      - dispatch: {type: conf.config, body: {key: unset}, as: nothing, chain: [{type: conf.results, body: {name: nothing}}]}
      - handled: [conf.config, {type: conf.results, result: null}]

  - name: a nested dispatch gives its result, even through the same handler
    steps:
      - dispatch: {type: conf.nested, body: {type: conf.nested, body: {type: conf.length, body: {text: é}}}}
        expect: {result: 2}
      - dispatch: {type: conf.nested, body: {type: conf.fail, body: {message: unused, until: 1}}}
        expect: {result: null}

  - name: a nested dispatch tells no body from null
    steps:
      - dispatch: {type: conf.nested, body: {type: conf.raw}}
        expect: {result: !!binary ""}
      - dispatch: {type: conf.nested, body: {type: conf.raw, body: null}}
        expect: {result: !!binary 9g==} # f6

  - name: a nested failure keeps its code and its permanence
    steps:
      - dispatch: {type: conf.nested, body: {type: conf.fail, body: {message: never, code: gone, permanent: true}}}
        expect: {handler: conformance/nested, kind: permanent, code: gone, error: never}
      - dispatch: {type: conf.nested, body: {type: conf.panic, body: {message: inner}}}
        expect: {handler: conformance/nested, kind: error, error: inner}

  - name: a nested failure keeps its wait
    steps:
      - dispatch: {type: conf.nested, transports: [async], body: {type: conf.fail, body: {message: busy, retry_after: 7000}}}
      - consume: {failed: 1}
      - retried: {type: conf.nested, delays: [7s, 7s]}
