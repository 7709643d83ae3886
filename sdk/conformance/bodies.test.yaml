tests:
  - name: a body arrives byte for byte
    steps:
      - dispatch: {type: conf.raw, transports: [], body: é}
        expect: {result: !!binary "YsOp"} # 62c3a9
      - dispatch: {type: conf.raw, transports: [], body: 18446744073709551615}
        expect: {result: !!binary "G///////////"} # 1bffffffffffffffff
      - dispatch: {type: conf.raw, transports: [], body: 18446744073709551616}
        expect: {result: !!binary "wkkBAAAAAAAAAAA="} # c249010000000000000000
      - dispatch: {type: conf.raw, transports: [], body: {b: 1, a: [true]}}
        expect: {result: !!binary "omFiAWFhgfU="} # a2616201616181f5
      - dispatch: {type: conf.raw, transports: [], body: !!binary AP8=}
        expect: {result: !!binary "QgD/"} # 4200ff

  - name: no body, null and empty bodies stay apart
    steps:
      - dispatch: {type: conf.raw, transports: []}
        expect: {result: !!binary ""}
      - dispatch: {type: conf.raw, transports: [], body: null}
        expect: {result: !!binary "9g=="} # f6
      - dispatch: {type: conf.raw, transports: [], body: ""}
        expect: {result: !!binary "YA=="} # 60
      - dispatch: {type: conf.raw, transports: [], body: !!binary ""}
        expect: {result: !!binary "QA=="} # 40
      - dispatch: {type: conf.raw, transports: [], body: []}
        expect: {result: !!binary "gA=="} # 80
      - dispatch: {type: conf.raw, transports: [], body: {}}
        expect: {result: !!binary "oA=="} # a0

  - name: every kind of field is read and written
    steps:
      - dispatch:
          type: conf.typed
          body: &all {text: a, int: -7, uint: 7, float: 1.5, flag: true, bytes: !!binary AAH+/w==, list: [1, -2], nested: {name: b}}
        expect: {result: *all}

  - name: what is missing or null is left at zero
    steps:
      - dispatch: {type: conf.typed, body: {}}
        expect: &zero
          result: {text: "", int: 0, uint: 0, float: 0.0, flag: false, bytes: !!binary "", list: [], nested: {name: ""}}
      - dispatch: {type: conf.typed}
        expect: *zero
      - dispatch: {type: conf.typed, body: null}
        expect: *zero
      - dispatch:
          type: conf.typed
          body: {text: null, int: null, uint: null, float: null, flag: null, bytes: null, list: null, nested: null}
        expect: *zero

  - name: unknown keys are ignored
    steps:
      - dispatch: {type: conf.typed, body: {extra: [{deep: [1.5, null, !!binary AA==]}], __proto__: {int: 1}, nested: {more: 1}}}
        expect: *zero

  - name: Unicode is neither changed nor normalised
    steps:
      - dispatch: {type: conf.typed, body: {text: "Zoë 日本語 🚌 עברית"}}
        expect: {result_has: {text: "Zoë 日本語 🚌 עברית"}}
      - dispatch: {type: conf.typed, body: {text: "e\u0301 \uFFFD \U0010FFFF"}}
        expect: {result_has: {text: "e\u0301 \uFFFD \U0010FFFF"}}
      - dispatch: {type: conf.typed, body: {text: "\uFEFFmarked", nested: {name: "a\0b\r\n"}}}
        expect: {result_has: {text: "\uFEFFmarked", nested: {name: "a\0b\r\n"}}}
      - dispatch: {type: conf.length, body: {text: "aé日🚌"}}
        expect: {result: 10}
      - dispatch: {type: conf.length, body: {text: "a\0b"}}
        expect: {result: 3}
      - dispatch: {type: conf.length, body: {text: ""}}
        expect: {result: 0}

  - name: 64-bit integers are exact to their limits
    steps:
      - dispatch: {type: conf.typed, body: {int: 9223372036854775807, uint: 18446744073709551615}}
        expect: {result_has: {int: 9223372036854775807, uint: 18446744073709551615}}
      - dispatch: {type: conf.typed, body: {int: -9223372036854775808, uint: 9223372036854775808}}
        expect: {result_has: {int: -9223372036854775808, uint: 9223372036854775808}}
      - dispatch: {type: conf.typed, body: {list: [23, 24, 255, 256, 65535, 65536, 4294967295, 4294967296, -24, -25, -2147483649, -4294967297]}}
        expect: {result_has: {list: [23, 24, 255, 256, 65535, 65536, 4294967295, 4294967296, -24, -25, -2147483649, -4294967297]}}
      - dispatch: {type: conf.typed, body: {list: [9007199254740991, 9007199254740992, 9007199254740993, -9007199254740992, -9007199254740993]}}
        expect: {result_has: {list: [9007199254740991, 9007199254740992, 9007199254740993, -9007199254740992, -9007199254740993]}}

  - name: an integer past its limits is refused
    steps:
      - dispatch: {type: conf.typed, body: {int: 9223372036854775808}}
        expect: {kind: permanent, error: "int:"}
      - dispatch: {type: conf.typed, body: {int: -9223372036854775809}}
        expect: {kind: permanent, error: "int:"}
      - dispatch: {type: conf.typed, body: {uint: 18446744073709551616}}
        expect: {kind: permanent, error: "uint:"}
      - dispatch: {type: conf.typed, body: {uint: -1}}
        expect: {kind: permanent, error: "uint:"}
      - dispatch: {type: conf.typed, body: {int: 1e19}}
        expect: {kind: permanent, error: "int:"}

  - name: a whole float fits an integer
    steps:
      - dispatch: {type: conf.typed, body: {int: 25000.0, uint: 2.5e4, list: [-1.0, -0.0]}}
        expect: {result_has: {int: 25000, uint: 25000, list: [-1, 0]}}
      - dispatch: {type: conf.typed, body: {uint: 1e19}}
        expect: {result_has: {uint: 10000000000000000000}}
      # No float holds this, so it arrives as a decimal fraction.
      - dispatch: {type: conf.typed, body: {int: 9007199254740993.0}}
        expect: {result_has: {int: 9007199254740993}}
      - dispatch: {type: conf.typed, body: {int: 25000.5}}
        expect: {kind: permanent, error: "int:"}
      - dispatch: {type: conf.typed, body: {int: 25000.50000000000000000001}}
        expect: {kind: permanent, error: "int:"}

  - name: floats are exact
    steps:
      - dispatch: {type: conf.typed, body: {float: 0.1}}
        expect: {result_has: {float: 0.1}}
      - dispatch: {type: conf.typed, body: {float: -2.5}}
        expect: {result_has: {float: -2.5}}
      - dispatch: {type: conf.typed, body: {float: 100000.5}}
        expect: {result_has: {float: 100000.5}}
      - dispatch: {type: conf.typed, body: {float: 1.7976931348623157e308}}
        expect: {result_has: {float: 1.7976931348623157e308}}
      - dispatch: {type: conf.typed, body: {float: 5e-324}}
        expect: {result_has: {float: 5e-324}}

  - name: any number fits a float
    steps:
      - dispatch: {type: conf.typed, body: {float: -3}}
        expect: {result_has: {float: -3}}
      - dispatch: {type: conf.typed, body: {float: 18446744073709551616}}
        expect: {result_has: {float: 18446744073709551616}}
      - dispatch: {type: conf.typed, body: {float: 3.14159265358979323846}}
        expect: {result_has: {float: 3.141592653589793}}

  - name: a wrong shape is a permanent error that names the field
    steps:
      - dispatch: {type: conf.typed, body: {text: 7}}
        expect: {kind: permanent, error: "text:"}
      - dispatch: {type: conf.typed, body: {text: !!binary YQ==}}
        expect: {kind: permanent, error: "text:"}
      - dispatch: {type: conf.typed, body: {int: "7"}}
        expect: {kind: permanent, error: "int:"}
      - dispatch: {type: conf.typed, body: {uint: true}}
        expect: {kind: permanent, error: "uint:"}
      - dispatch: {type: conf.typed, body: {float: "1.5"}}
        expect: {kind: permanent, error: "float:"}
      - dispatch: {type: conf.typed, body: {flag: 1}}
        expect: {kind: permanent, error: "flag:"}
      - dispatch: {type: conf.typed, body: {bytes: 7}}
        expect: {kind: permanent, error: "bytes:"}
      - dispatch: {type: conf.typed, body: {list: {a: 1}}}
        expect: {kind: permanent, error: "list:"}
      - dispatch: {type: conf.typed, body: {list: [1, two]}}
        expect: {kind: permanent, error: "list[1]:"}
      - dispatch: {type: conf.typed, body: {nested: [a]}}
        expect: {kind: permanent, error: "nested:"}
      - dispatch: {type: conf.typed, body: {nested: {name: 7}}}
        expect: {kind: permanent, error: "nested.name:"}
      - dispatch: {type: conf.typed, body: text}
        expect: {kind: permanent, error: body}
      - dispatch: {type: conf.typed, body: [1]}
        expect: {kind: permanent, error: body}

  - name: a list of records is read, changed and written
    steps:
      - dispatch:
          type: conf.order
          body:
            id: 18446744073709551615
            customer: Zoë
            currency: EUR
            total: 0
            items: &items [{sku: a, quantity: 3, price: 3002399751580331}, {sku: b, quantity: 2, price: -1}]
        expect:
          result: {id: 18446744073709551615, customer: Zoë, currency: EUR, total: 9007199254740991, items: *items}
      - dispatch:
          type: conf.order
          body: {id: 1, customer: a, currency: b, items: [{sku: a, quantity: 1, price: 1}, {sku: b, quantity: 1, price: free}]}
        expect: {kind: permanent, error: "items[1].price:"}
