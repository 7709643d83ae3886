;; The smallest plugin: it answers each "ping" with "pong", using no SDK.
;; docs/abi.md describes the two exports and the CBOR that they reply with.
(module
  (import "wasmbus_v1" "reply" (func $reply (param $ptr i32) (param $len i32)))
  (memory (export "memory") 1)

  ;; In CBOR, \aN starts a map of N entries and \8N an array of N items.
  ;; \6N starts text of N bytes, and \4N a byte string.

  ;; The manifest, 34 bytes: {"handlers": [{"name": "pong", "types": ["ping"]}]}
  (data (i32.const 0) "\a1" "\68handlers" "\81" "\a2" "\64name" "\64pong" "\65types" "\81" "\64ping")

  ;; The outcomes, 15 bytes: [{"result": <<"pong">>}]. A result is CBOR inside a byte string.
  (data (i32.const 64) "\81" "\a1" "\66result" "\45" "\64pong")

  (func $describe (export "wasmbus_describe")
    (call $reply (i32.const 0) (i32.const 34)))

  ;; The answer is always the same, so it need not read the request.
  (func $handle (export "wasmbus_handle") (param $len i32)
    (call $reply (i32.const 64) (i32.const 15))))
