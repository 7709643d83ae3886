tests:
  - name: a log has its level, its text and its fields
    steps:
      - dispatch: {type: conf.log, id: m-1, body: {message: "Zoë is 100%s {sure}"}}
      - logged: {level: warn, text: "Zoë is 100%s {sure}", fields: {k: v, id: m-1}, count: 1}

  - name: the config is read by key
    steps:
      - dispatch: {type: conf.config, body: {key: text}}
        expect: {result: Zoë 🚌}
      - dispatch: {type: conf.config, body: {key: largest}}
        expect: {result: 18446744073709551615}
      - dispatch: {type: conf.config, body: {key: nested}}
        expect: {result: {z: [1, 2.5, null], a: true}}
      - dispatch: {type: conf.config, body: {key: unset}}
        expect: {result: null}

  - name: state is set, read and deleted
    steps:
      - dispatch: {type: conf.state, body: {op: get, key: clé}}
        expect: {result: null}
      - dispatch:
          type: conf.state
          body: {op: set, key: clé, value: &value [18446744073709551615, 0.1, 3.14159265358979323846, !!binary AP8=, {a: null}]}
        expect: {result: *value}
      - state: {key: clé, value: *value}
      - dispatch: {type: conf.state, body: {op: get, key: clé}}
        expect: {result: *value}
      - dispatch: {type: conf.state, body: {op: delete, key: clé}}
        expect: {result: null}
      - state: {key: clé, absent: true}

  - name: a counter starts at zero and stays exact
    steps:
      - dispatch: {type: conf.state, body: {op: add, key: n, delta: 0}}
        expect: {result: 0}
      - dispatch: {type: conf.state, body: {op: add, key: n, delta: 9223372036854775807}}
        expect: {result: 9223372036854775807}
      - dispatch: {type: conf.state, body: {op: add, key: n, delta: -9223372036854775808}}
        expect: {result: -1}

  - name: a key expires
    steps:
      - dispatch: {type: conf.state, body: {op: set, key: a, value: x, ttl: 60000}}
      - dispatch: {type: conf.state, body: {op: add, key: b, delta: 1, ttl: 60000}}
      - advance: 59s
      - state: {key: a, value: x}
      - state: {key: b, value: 1}
      - advance: 2s
      - state: {key: a, absent: true}
      - state: {key: b, absent: true}

  - name: the host's refusal of a state call keeps its code
    steps:
      - set_state: {key: word, value: x}
      - dispatch: {type: conf.state, body: {op: add, key: word, delta: 1}}
        expect: {code: invalid}
      - state: {key: word, value: x}

  - name: a request and its response have their headers and bodies
    steps:
      - stub: {url: "https://api.example.com/*", responses: [{status: 201, headers: {X-Reply: pong}, body: reçu}]}
      - dispatch: {type: conf.http, body: {url: "https://api.example.com/a?b=c", method: PUT, body: envoyé, header: ping}}
        expect: {result: {status: 201, body: reçu, header: pong}}
      - requested: {method: PUT, url: "https://api.example.com/a?b=c", headers: {x-test: ping}, body: envoyé, count: 1}

  - name: a request is a GET by default, and no status is an error
    steps:
      - stub: {method: GET, url: "https://api.example.com/", responses: [{status: 503}]}
      - dispatch: {type: conf.http, body: {url: "https://api.example.com/"}}
        expect: {result: {status: 503, body: "", header: ""}}

  - name: a server that cannot be reached is worth a retry
    steps:
      - stub: {url: "https://api.example.com/", responses: [{error: connection refused}]}
      - dispatch: {type: conf.http, body: {url: "https://api.example.com/"}}
        expect: {kind: error, code: unavailable}

  - name: an origin that is not allowed is a permanent error
    steps:
      - dispatch: {type: conf.http, body: {url: "https://other.example.com/"}}
        expect: {kind: permanent, code: denied, error: allow.http}
      - requested: {count: 0}
