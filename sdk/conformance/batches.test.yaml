tests:
  - name: a batch has at most its size, and each message has its own result
    steps:
      - dispatch: {type: conf.batch, body: {n: 1}}
      - dispatch: {type: conf.batch, body: {n: 2}}
      - dispatch: {type: conf.batch, body: {n: 3}}
      - dispatch: {type: conf.batch, body: {n: 4}}
      - consume: {handled: 4}
      - handled:
          - result: {n: 1, size: 3}
          - result: {n: 2, size: 3}
          - result: {n: 3, size: 3}
          - result: {n: 4, size: 1}
      - state: {key: sum, value: 10}

  - name: one message of a batch fails alone
    steps:
      - dispatch: {type: conf.batch, body: {n: 1}}
      - dispatch: {type: conf.batch, body: {n: -5}}
      - dispatch: {type: conf.batch, body: {n: 2}}
      - consume: {deliveries: 3, handled: 2, failed: 1}
      - handled: [{result: {n: 1, size: 3}}, {result: {n: 2, size: 3}}]
      - parked: [{body: {n: -5}, kind: permanent, error: negative}]
      - state: {key: sum, value: 3}

  - name: a message of the wrong shape is left out, and the others keep their effects
    steps:
      - dispatch: {type: conf.batch, body: {n: one}}
      - dispatch: {type: conf.batch, body: {n: 2}}
      - dispatch: {type: conf.batch, body: {n: 3}}
      - consume: {deliveries: 3, handled: 2, failed: 1}
      - handled: [{result: {n: 2, size: 2}}, {result: {n: 3, size: 2}}]
      - parked: [{body: {n: one}, kind: permanent, error: "n:"}]
      - state: {key: sum, value: 5}

  - name: an inline message is a batch of one
    steps:
      - dispatch: {type: conf.batch, body: {n: 9}, transports: []}
        expect: {result: {n: 9, size: 1}}
      - dispatch: {type: conf.batch, body: {n: nine}, transports: []}
        expect: {kind: permanent, error: "n:"}
