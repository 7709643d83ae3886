openapi: 3.0.3
info:
  title: wasmbus
  version: "1"
  description: |
    The HTTP API of `wasmbus run --listen`. Answers are JSON, and errors are RFC 9457 problems.
    An unknown key or query parameter is refused. Later versions may add keys to answers.
  license: {name: Apache-2.0, url: "https://www.apache.org/licenses/LICENSE-2.0"}
servers:
  - {url: /, description: The worker that serves this file.}
security:
  - token: []
  - {}

paths:
  /v1/messages:
    post:
      operationId: dispatch
      summary: Dispatch one message, or up to 10,000
      description: |
        If any is invalid, none is dispatched. A list is answered with a list of receipts, in order.
        A message can also start a flow, send a signal, or cancel a flow.
      parameters: &sending
        - name: wait
          in: query
          description: Makes the one message a flow, and answers with that flow when it is over or after this long, at most 10m.
          schema: {$ref: "#/components/schemas/Duration"}
        - name: at
          in: query
          description: Delays each message that has no `delay` until this time, such as 2026-03-01T09:00Z. One with no zone is in UTC.
          schema: {type: string}
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/TraceParent"
        - $ref: "#/components/parameters/TraceState"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: "#/components/schemas/Message"
                - {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/Message"}}
          application/x-ndjson:
            schema: {type: string, format: binary, description: A message on each line.}
          application/cbor:
            schema:
              type: string
              format: binary
              description: A message or an array of them, with each body in a byte string and durations in milliseconds.
      responses:
        "200": {$ref: "#/components/responses/Receipts"}
        "202": {$ref: "#/components/responses/Receipts"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Unsupported"}
        "422": {$ref: "#/components/responses/Failed"}
        "500": {$ref: "#/components/responses/HandlerFailed"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/messages/{type}:
    post:
      operationId: dispatchBody
      summary: Dispatch a bare body
      parameters: *sending
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/Value"}}
          application/cbor: {schema: {type: string, format: binary}}
      responses: &oneSent
        "200": {$ref: "#/components/responses/Receipt"}
        "202": {$ref: "#/components/responses/Receipt"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "408": {$ref: "#/components/responses/TooSlow"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "415": {$ref: "#/components/responses/Unsupported"}
        "422": {$ref: "#/components/responses/Failed"}
        "500": {$ref: "#/components/responses/HandlerFailed"}
        "503": {$ref: "#/components/responses/Unavailable"}
    parameters:
      - {name: type, in: path, required: true, schema: {type: string}}

  /hooks/{name}:
    post:
      operationId: webhook
      summary: Deliver to a webhook that the config declares
      description: |
        A signed or public webhook needs no token. Other kinds of `signature` have their senders' own headers.
        Content that is neither JSON nor CBOR becomes text, or else bytes. Slack's 200 is plain text.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - {name: X-Hub-Signature-256, in: header, description: For `signature` github., schema: {type: string}}
        - {name: webhook-id, in: header, description: For `signature` standard., schema: {type: string}}
        - {name: webhook-timestamp, in: header, description: For `signature` standard., schema: {type: integer}}
        - {name: webhook-signature, in: header, description: For `signature` standard., schema: {type: string}}
      requestBody:
        content:
          "*/*": {}
      responses: *oneSent

  /v1/stats:
    get:
      operationId: stats
      summary: Count the messages in each transport
      responses:
        "200":
          description: The counts. It is 503 only if no store answers.
          content:
            application/json:
              schema:
                type: object
                required: [transports]
                properties:
                  transports: {type: array, items: {$ref: "#/components/schemas/Queue"}}
                  unconfigured: {type: array, description: "Queues that have messages and are not in the config, if any.", items: {$ref: "#/components/schemas/Queue"}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/failed:
    get:
      operationId: listParked
      summary: List parked messages, oldest first
      parameters:
        - {name: id, in: query, schema: {type: string}}
        - {name: type, in: query, description: "A type, or a pattern such as `order.*`.", schema: {type: string}}
        - {name: error, in: query, description: "Text in an error's message, kind, code or handler, in any case.", schema: {type: string}}
        - {name: flow, in: query, description: The name of the flow that it is part of., schema: {type: string}}
        - {name: hook_fired, in: query, schema: {type: boolean}}
        - $ref: "#/components/parameters/Transport"
        - $ref: "#/components/parameters/After"
        - $ref: "#/components/parameters/Limit"
      responses: &listed
        "200":
          description: A page. It can be short or empty and still have a `next`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/failed/retry:
    post:
      operationId: retryMany
      summary: Send parked messages back to where they failed
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses: &acted
        "200":
          description: What was found and done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/failed/remove:
    post:
      operationId: removeMany
      summary: Delete parked messages for good
      requestBody: {$ref: "#/components/requestBodies/Selection"}
      responses: *acted

  /v1/failed/{id}:
    parameters: &oneParked
      - {name: id, in: path, required: true, description: Several messages can have one id., schema: {type: string}}
      - $ref: "#/components/parameters/Transport"
    get:
      operationId: showParked
      summary: Show the parked messages that have an id
      parameters:
        - $ref: "#/components/parameters/After"
        - $ref: "#/components/parameters/Limit"
      responses: *listed
    delete:
      operationId: remove
      summary: Delete the parked messages that have an id
      responses: *acted

  /v1/failed/{id}/export:
    parameters: *oneParked
    get:
      operationId: exportParked
      summary: Export the parked messages that have an id as a scenario
      description: It may hold a recording of customers' data, so `read_token` does not open it.
      responses:
        "200":
          description: A file for `wasmbus test`, with a test for each message.
          content:
            application/yaml:
              schema: {type: string}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/failed/{id}/retry:
    parameters: *oneParked
    post:
      operationId: retry
      summary: Retry the parked messages that have an id
      responses: *acted

  /v1/flows:
    get:
      operationId: listFlows
      summary: List flows, newest first
      parameters:
        - {name: status, in: query, schema: {$ref: "#/components/schemas/FlowStatus"}}
        - {name: type, in: query, description: "A type or a pattern, for the flow's first message.", schema: {type: string}}
        - {name: prefix, in: query, description: The start of the flow's name., schema: {type: string}}
        - {name: since, in: query, description: "The earliest start, as an RFC 3339 time or a duration before now.", schema: {type: string, example: 2h}}
        - $ref: "#/components/parameters/After"
        - $ref: "#/components/parameters/FlowLimit"
      responses:
        "200":
          description: A page. The last can be empty.
          content:
            application/json:
              schema:
                type: object
                required: [flows]
                properties:
                  flows: {type: array, items: {$ref: "#/components/schemas/FlowSummary"}}
                  next: {type: string, description: Absent on the last page.}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/flows/{name}:
    get:
      operationId: showFlow
      summary: Show where a flow stands, with a page of its history
      parameters:
        - {name: name, in: path, required: true, description: A slash in it need not be escaped., schema: {type: string}}
        - name: wait
          in: query
          description: Answer once the flow is over, or after this long, at most 10m.
          schema: {$ref: "#/components/schemas/Duration"}
        - {name: after, in: query, description: "The `next` of the page before, or the `cursor` of an entry.", schema: {type: string}}
        - $ref: "#/components/parameters/FlowLimit"
      responses:
        "200":
          description: The flow, whatever its status.
          content: {application/json: {schema: {$ref: "#/components/schemas/Flow"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/transports/{name}/messages:
    parameters: &oneTransport
      - {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: listQueued
      summary: List a transport's messages, and then those that wait for their key
      parameters:
        - {name: id, in: query, schema: {type: string}}
        - {name: type, in: query, description: A type or a pattern., schema: {type: string}}
        - {name: key, in: query, schema: {type: string}}
        - {name: status, in: query, schema: {type: string, enum: [ready, delayed, leased, waiting]}}
        - $ref: "#/components/parameters/After"
        - $ref: "#/components/parameters/Limit"
      responses:
        "200":
          description: A page. It can be short or empty and still have a `next`.
          content: {application/json: {schema: {$ref: "#/components/schemas/QueuedPage"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/transports/{name}/pause:
    parameters: *oneTransport
    post:
      operationId: pause
      summary: Stop all workers from starting a transport's messages, until it is resumed
      responses: &pauseResponses
        "200":
          description: It is stored. Every worker follows within two seconds.
          content:
            application/json:
              schema:
                type: object
                required: [transport, paused]
                properties:
                  transport: {type: string}
                  paused: {type: boolean}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/transports/{name}/resume:
    parameters: *oneTransport
    post:
      operationId: resume
      summary: End a transport's pause, if it has one
      responses: *pauseResponses

  /v1/transports/{name}/move:
    parameters: *oneTransport
    post:
      operationId: move
      summary: Take a paused transport's messages to another store of the config
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [to_store_of]
              properties:
                to_store_of: {type: string, description: A transport in the new store. The messages keep their own transport's name.}
      responses:
        "200":
          description: The transport is empty in its old store.
          content:
            application/json:
              schema:
                type: object
                required: [transport, moved]
                properties:
                  transport: {type: string}
                  moved: {type: integer}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/state/export:
    get:
      operationId: exportState
      summary: Download all state, with flows and their timers
      responses:
        "200":
          description: JSON Lines. It is consistent only if nothing changes state meanwhile.
          content: {application/jsonl: {}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/state/import:
    post:
      operationId: importState
      summary: Store an export. A repeat goes on from where the last one stopped
      parameters:
        - {name: overwrite, in: query, description: "Replace keys that have another value, instead of stopping.", schema: {type: boolean}}
      requestBody:
        required: true
        content: {application/jsonl: {}}
      responses:
        "200":
          description: All of it is stored.
          content:
            application/json:
              schema:
                type: object
                required: [imported]
                properties:
                  imported: {type: integer, description: The records that no earlier request had stored.}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/transports/{name}/purge:
    parameters: *oneTransport
    post:
      operationId: purge
      summary: Delete a transport's messages for good, other than those that a worker holds
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: Give ids, or type and/or key, or all, or selection.
              additionalProperties: false
              properties:
                ids: {type: array, maxItems: 500, items: {type: string, minLength: 1}}
                type: {type: string, minLength: 1, description: A type or a pattern.}
                key: {type: string, minLength: 1}
                all: {type: boolean}
                selection: {type: string, description: "From a dry run on this worker, within the hour. Exactly the messages that it counted."}
                dry_run: {type: boolean, description: "Only count, and answer with a `selection`."}
                at_most: {type: integer, description: "Do nothing, and answer 409, if more than this many match."}
      responses:
        "200":
          description: What was found and done.
          content: {application/json: {schema: {$ref: "#/components/schemas/Purged"}}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/transports/{name}/release:
    parameters: *oneTransport
    post:
      operationId: releaseKeys
      summary: Let keys go on without their front message, which is parked or has been lost
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [keys]
              additionalProperties: false
              properties:
                keys: {type: array, minItems: 1, maxItems: 500, items: {type: string, minLength: 1}}
      responses:
        "200":
          description: A key is left out if it has no messages, or if its front message is in the queue.
          content:
            application/json:
              schema:
                type: object
                required: [released]
                properties:
                  released: {type: array, items: {type: string}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/keys:
    get:
      operationId: listHeldKeys
      summary: List the keys that parked messages hold, longest held first
      parameters:
        - {name: transport, in: query, description: The default is all., schema: {type: string}}
        - {name: all, in: query, description: Add the keys whose front message is not parked., schema: {type: boolean}}
      responses:
        "200":
          description: Every held key.
          content:
            application/json:
              schema:
                type: object
                required: [keys]
                properties:
                  keys: {type: array, items: {$ref: "#/components/schemas/HeldKey"}}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/schedules:
    get:
      operationId: listSchedules
      summary: List the schedules, with their last and next ticks
      responses:
        "200":
          description: The schedules, in the config's order.
          content:
            application/json:
              schema:
                type: object
                required: [schedules]
                properties:
                  schedules:
                    type: array
                    items:
                      type: object
                      required: [name, type]
                      properties:
                        name: {type: string}
                        type: {type: string, description: That of its message.}
                        cron: {type: string}
                        timezone: {type: string, description: Only with `cron`.}
                        every: {type: string}
                        last: {type: string, format: date-time, description: The last tick that any worker sent.}
                        next: {type: string, format: date-time}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/schedules/{name}/run:
    post:
      operationId: runSchedule
      summary: Send a schedule's message now, and leave its ticks as they are
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        "202": {$ref: "#/components/responses/Receipt"}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/access:
    get:
      operationId: access
      summary: Whether the request's token can only read
      responses:
        "200":
          description: What the token allows.
          content:
            application/json:
              schema:
                type: object
                required: [read_only]
                properties:
                  read_only: {type: boolean}
        "400": {$ref: "#/components/responses/Invalid"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}

  /healthz:
    get:
      operationId: health
      summary: Whether the worker's loop answers
      security: []
      responses: &health
        "200": {$ref: "#/components/responses/Health"}
        "503": {$ref: "#/components/responses/Health"}

  /readyz:
    get:
      operationId: readiness
      summary: Whether the worker is taking messages and every store answers
      security: []
      responses: *health

  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      responses:
        "200": {description: The metrics., content: {text/plain: {schema: {type: string}}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}

  /openapi.yaml:
    get:
      operationId: openAPI
      summary: This file
      responses:
        "200": {description: This file., content: {application/yaml: {}}}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: |
        `http.token`, if the config has one. `http.read_token` works for every GET and nothing else.
        `http.dispatch_token` works for webhooks, and for messages other than a cancel.

  parameters:
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: The message's unique key, for 24 hours. In a list each gets `KEY[INDEX]`.
      schema: {type: string}
    TraceParent: {name: traceparent, in: header, description: Goes in the headers of each message that has none., schema: {type: string}}
    TraceState: {name: tracestate, in: header, description: Goes with traceparent., schema: {type: string}}
    Transport: {name: transport, in: query, description: One failure transport. The default is all., schema: {type: string}}
    After: {name: after, in: query, description: The `next` of the page before., schema: {type: string}}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
    FlowLimit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}

  requestBodies:
    Selection:
      required: true
      content:
        application/json:
          schema:
            type: object
            description: Give exactly one of ids, type, search, all and selection.
            additionalProperties: false
            properties:
              ids: {type: array, maxItems: 500, items: {type: string, minLength: 1}}
              type: {type: string, description: A type or a pattern.}
              search:
                type: object
                description: The filters of a listing.
                additionalProperties: false
                properties: {id: {type: string}, type: {type: string}, flow: {type: string}, error: {type: string}, hook_fired: {type: boolean}}
              refs: {type: array, items: {type: string}, description: "With `ids`. Only the messages that a listing gave these refs."}
              all: {type: boolean}
              transport: {type: string, description: One failure transport. The default is all.}
              selection: {type: string, description: "From a dry run on this worker, within the hour. Exactly the messages that it counted."}
              dry_run: {type: boolean, description: "Only count, and answer with a `selection`."}
              force: {type: boolean, description: "Only for a retry. Also retry a step whose flow has been undone or cancelled; it runs alone."}
              at_most: {type: integer, description: "Do nothing, and answer 409, if more than this many match."}

  responses:
    Receipt:
      description: |
        202 once it is durable, or 200 once it has run inline. With `wait` the answer is the flow:
        200 if it is done, and 202 if the time ran out.
      content:
        application/json:
          schema:
            anyOf:
              - $ref: "#/components/schemas/Flow"
              - $ref: "#/components/schemas/Receipt"
    Receipts:
      description: |
        202 once they are durable, or 200 if all of them ran inline or were signals and cancels. With
        `wait` the answer is the flow: 200 if it is done, and 202 if the time ran out. A duplicate
        from `dispatch_token` gets only its receipt.
      content:
        application/json:
          schema:
            anyOf:
              - $ref: "#/components/schemas/Flow"
              - $ref: "#/components/schemas/Receipt"
              - {type: array, items: {$ref: "#/components/schemas/Receipt"}}
    Health:
      description: The result of each check.
      content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
    Invalid:
      description: The request is wrong, and nothing was done. `field` says where.
      content: &problem
        application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}
    Unauthorized: {description: The token or the signature is missing or wrong., content: *problem}
    Forbidden: {description: "The token does not allow it, or there is none and the request is not local.", content: *problem}
    NotFound: {description: "There is no such message, flow, transport or webhook.", content: *problem}
    TooSlow: {description: The request did not arrive in time., content: *problem}
    Conflict: {description: "More match than `at_most`, the `selection` has expired, or a message cannot go back and stays parked.", content: *problem}
    TooLarge: {description: A message or the request is over its limit., content: *problem}
    Unsupported: {description: The Content-Type or the Content-Encoding is not supported., content: *problem}
    HandlerFailed: {description: "An inline message failed, and another try may get past that.", content: *problem}
    Failed:
      description: An inline message failed for good, which is a problem. With `wait`, the flow failed or was cancelled.
      content:
        application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}
        application/json: {schema: {$ref: "#/components/schemas/Flow"}}
    Unavailable:
      description: A store did not confirm. A write may still have happened.
      headers:
        Retry-After: {required: true, schema: {type: integer}}
      content: *problem

  schemas:
    Value:
      description: Any JSON value. Numbers and the order of keys are kept exactly.
      anyOf:
        - {type: object, nullable: true}
        - {type: array, items: {$ref: "#/components/schemas/Value"}}
        - {type: string}
        - {type: number}
        - {type: boolean}
    Duration: {type: string, example: 90s}

    Message:
      type: object
      description: It has exactly one of type, parallel, wait, signal and cancel.
      additionalProperties: false
      properties:
        type: {type: string, example: order.placed}
        body: {$ref: "#/components/schemas/Value"}
        id: {type: string, description: It does not deduplicate.}
        correlation: {type: string}
        headers: {type: object, additionalProperties: {type: string}}
        bus: {type: string}
        transports: {type: array, items: {type: string}, description: Overrides routing. An empty list means inline.}
        delay: {$ref: "#/components/schemas/Duration"}
        chain: {type: array, items: {$ref: "#/components/schemas/Message"}}
        on_failure: {$ref: "#/components/schemas/Message"}
        as: {type: string, description: Keeps the result under this name for later steps and the hook.}
        unique: {$ref: "#/components/schemas/Unique"}
        key: {type: string, description: "Messages with the same key on a transport run one at a time, in order."}
        expires: {$ref: "#/components/schemas/Duration"}
        flow: {type: string, description: Names the flow that it starts. A name that is live or still kept is a duplicate.}
        undo: {$ref: "#/components/schemas/Message"}
        parallel: {type: array, maxItems: 100000, items: {$ref: "#/components/schemas/Message"}, description: Branches that run side by side.}
        allow_failures: {type: boolean, description: The chain goes on even if branches failed.}
        wait: {type: string, description: The signal to wait for. It needs a timeout.}
        timeout: {$ref: "#/components/schemas/Duration"}
        optional: {type: boolean, description: The chain goes on even if the wait times out.}
        signal: {type: string, description: "The name of a signal to send, with the body."}
        cancel: {type: string, description: The name of a flow to cancel.}

    Unique:
      type: object
      required: [key, for]
      additionalProperties: false
      properties:
        key: {type: string}
        for: {$ref: "#/components/schemas/Duration"}

    Envelope:
      type: object
      required: [v, type]
      properties:
        type: {type: string}
        body: {$ref: "#/components/schemas/Value"}
        id: {type: string}
        correlation: {type: string}
        headers: {type: object, additionalProperties: {type: string}}
        bus: {type: string}
        transports: {type: array, items: {type: string}}
        delay: {$ref: "#/components/schemas/Duration"}
        chain: {type: array, items: {$ref: "#/components/schemas/Message"}, description: What is left of it.}
        on_failure: {$ref: "#/components/schemas/Message"}
        as: {type: string}
        unique: {$ref: "#/components/schemas/Unique"}
        key: {type: string}
        expires: {$ref: "#/components/schemas/Duration"}
        flow: {type: string, description: The flow that it belongs to.}
        undo: {$ref: "#/components/schemas/Message"}
        parallel: {type: array, items: {$ref: "#/components/schemas/Message"}}
        allow_failures: {type: boolean}
        wait: {type: string}
        timeout: {$ref: "#/components/schemas/Duration"}
        optional: {type: boolean}
        signal: {type: string}
        cancel: {type: string}
        then: {type: array, items: {$ref: "#/components/schemas/Message"}, description: The steps added by the handlers that have succeeded.}
        place: {$ref: "#/components/schemas/Value"}
        turn: {$ref: "#/components/schemas/Value"}
        v: {type: integer}
        cause: {type: string}
        sent_at: {type: string, format: date-time}
        nonce: {type: string}
        attempt: {type: integer}
        handled: {type: array, items: {type: string}}
        errors: {type: array, items: {$ref: "#/components/schemas/Error"}}
        snoozed: {$ref: "#/components/schemas/Duration"}
        step: {type: integer, description: How many steps ran before this one.}
        done: {type: array, items: {type: string}, description: The types of the latest of them.}
        resume:
          type: array
          description: The outer chains still to finish, innermost last.
          items:
            type: object
            properties:
              chain: {type: array, items: {$ref: "#/components/schemas/Message"}}
              on_failure: {$ref: "#/components/schemas/Message"}
        results: {type: object, additionalProperties: {$ref: "#/components/schemas/Value"}}
        failed:
          type: object
          description: On a hook, what failed.
          properties:
            message: {$ref: "#/components/schemas/Message"}
            errors: {type: array, items: {$ref: "#/components/schemas/Error"}}
            attempts: {type: integer}
        inline: {type: boolean}
        via: {type: string}
        origin: {type: string}
        parked_at: {type: string, format: date-time}
        hook_fired: {type: boolean}
        replays: {type: integer}
        recording_size: {type: integer, description: The bytes of the recording that an export would hold.}
        raw:
          type: object
          description: Stored bytes that do not decode.
          properties:
            $bytes: {type: string, format: byte}

    Kind:
      type: string
      enum: [error, permanent, trap, timeout, memory, protocol, no_handler, undecodable, abandoned, expired, cancelled]
    Error:
      type: object
      required: [message]
      properties:
        handler: {type: string}
        kind: {$ref: "#/components/schemas/Kind"}
        message: {type: string}
        code: {type: string}
        trace: {type: string}
        attempt: {type: integer}
        at: {type: string, format: date-time}

    Receipt:
      type: object
      required: [id]
      properties:
        id: {type: string, description: "For a duplicate, that of the first message."}
        transports: {type: array, items: {type: string}}
        results:
          type: array
          items:
            type: object
            properties:
              handler: {type: string}
              value: {$ref: "#/components/schemas/Value"}
        parked: {type: boolean, description: A sync transport gave up and parked it.}
        duplicate: {type: boolean, description: "Its unique key or its flow's name was taken, so nothing was stored."}
        flow: {type: string, description: The flow that it started or cancelled.}
        signal: {type: string, enum: [delivered, kept, duplicate], description: "A wait was open, none was, or the signal was set already."}
        cancel: {type: string, enum: [cancelling, ended, unknown]}

    FlowStatus:
      type: string
      enum: [running, waiting, cancelling, done, failed, cancelled]
    Role:
      type: string
      description: Why a branch exists. It is absent on the main branch.
      enum: [branch, undo, hook, forced]
    Branch:
      type: string
      description: "It is absent on the main branch. `2.7/` is branch 7 of the group that is step 2, and `undo1/` is a first undo."
    FlowError:
      type: object
      required: [type, id, kind, message]
      properties:
        type: {type: string, description: That of the message that failed.}
        id: {type: string}
        kind: {$ref: "#/components/schemas/Kind"}
        message: {type: string}
        code: {type: string}
        handler: {type: string}

    FlowSummary:
      type: object
      required: [flow, status, type, id, started]
      properties:
        flow: {type: string, description: Its name.}
        status: {$ref: "#/components/schemas/FlowStatus"}
        type: {type: string, description: That of its first message.}
        id: {type: string, description: That of its first message.}
        started: {type: string, format: date-time}
        ended: {type: string, format: date-time}
        error: {$ref: "#/components/schemas/FlowError"}

    Flow:
      type: object
      required: [flow, status, type, id, started]
      properties:
        flow: {type: string, description: Its name.}
        status: {$ref: "#/components/schemas/FlowStatus"}
        type: {type: string, description: That of its first message.}
        id: {type: string, description: That of its first message.}
        started: {type: string, format: date-time}
        ended: {type: string, format: date-time}
        error: {$ref: "#/components/schemas/FlowError"}
        result: {$ref: "#/components/schemas/Value"}
        results: {type: object, additionalProperties: {$ref: "#/components/schemas/Value"}, description: "What its steps kept with `as`, once it is over."}
        waiting: {type: array, items: {$ref: "#/components/schemas/Waiting"}, description: "The first hundred, outermost first."}
        parked:
          type: array
          description: The first hundred of its messages that are in a failure transport.
          items:
            type: object
            required: [type, id]
            properties:
              type: {type: string}
              id: {type: string}
              branch: {$ref: "#/components/schemas/Branch"}
              role: {$ref: "#/components/schemas/Role"}
              error: {$ref: "#/components/schemas/FlowError"}
        undone: {type: boolean, description: Its parked steps can be retried only by force.}
        duplicate: {type: boolean, description: "The request's message was skipped, and an earlier one started this flow."}
        history: {type: array, items: {$ref: "#/components/schemas/HistoryEntry"}, description: Oldest first. A dispatch's answer has none.}
        next: {type: string, description: Pass it as `after` for more of the history.}
        ahead:
          type: array
          description: >-
            The step that each branch is at and up to nine after it, or those that a failure or a cancel cut off.
            The branches of a group of more than ten are left out. A dispatch's answer has none.
          items:
            type: object
            required: [step, type]
            properties:
              branch: {$ref: "#/components/schemas/Branch"}
              step: {type: integer, description: "Its position in its branch, from 0."}
              type: {type: string}
              signal: {type: string, description: What a wait is for.}
              branches: {type: integer, description: How many a group has.}
              since: {type: string, format: date-time, description: "When it was sent, if its branch has got to it."}
              more: {type: integer, description: How many steps follow it that are not listed.}

    Waiting:
      type: object
      required: [for]
      properties:
        for: {type: string, enum: [signal, delay, retry, key, branches]}
        branch: {$ref: "#/components/schemas/Branch"}
        since: {type: string, format: date-time}
        until: {type: string, format: date-time}
        signal: {type: string}
        type: {type: string, description: That of the message that waits.}
        key: {type: string}
        id: {type: string}
        transport: {type: string}
        branches: {type: integer, description: How many the group has.}
        ended: {type: integer, description: How many of them have ended.}
        failed: {type: integer, description: How many of those failed.}

    HistoryEntry:
      type: object
      description: "An attempt that settled, the end of a group or a wait, or a cancel."
      required: [time, type, id, outcome, duration_ms, step, cursor]
      properties:
        time: {type: string, format: date-time, description: When it ended.}
        type: {type: string}
        id: {type: string}
        attempt: {type: integer}
        outcome: {type: string, enum: [done, retry, snoozed, failed, skipped, expired, cancelled]}
        duration_ms: {type: number}
        error: {$ref: "#/components/schemas/FlowError"}
        result: {$ref: "#/components/schemas/Value"}
        result_size: {type: integer, description: The bytes of a result that was too large to keep here.}
        version: {type: string, description: That of the plugin whose handler ran.}
        branch: {$ref: "#/components/schemas/Branch"}
        role: {$ref: "#/components/schemas/Role"}
        step: {type: integer, description: "Its position in its branch, from 0."}
        signal: {type: string, description: What a wait was for.}
        branches: {type: integer, description: How many a group had.}
        dispatched:
          type: array
          description: The first few messages that its handlers dispatched.
          items:
            type: object
            required: [type, id]
            properties:
              type: {type: string}
              id: {type: string}
        dispatched_count: {type: integer}
        cursor: {type: string}

    HeldKey:
      type: object
      required: [transport, key, type, id, since, age_ms, backlog]
      properties:
        transport: {type: string}
        key: {type: string}
        type: {type: string, description: "That of the parked message that holds it, or empty if none does."}
        id: {type: string}
        since: {type: string, format: date-time}
        age_ms: {type: integer}
        backlog: {type: integer, description: How many messages wait behind it.}

    QueuedPage:
      type: object
      required: [messages]
      properties:
        messages:
          type: array
          items:
            type: object
            required: [status, envelope]
            properties:
              status: {type: string, enum: [ready, delayed, leased, waiting]}
              due_in_ms: {type: integer}
              envelope: {$ref: "#/components/schemas/Envelope"}
        next: {type: string, description: Absent on the last page.}

    Purged:
      type: object
      required: [matched, waiting, in_flows, done]
      properties:
        matched: {type: integer}
        waiting: {type: integer, description: How many of those wait for their key.}
        in_flows: {type: integer, description: "How many belong to a flow, which then fails."}
        done: {type: integer, description: How many were removed.}
        selection: {type: string, description: Only from a dry run. Send it back to purge the messages that were counted.}

    Page:
      type: object
      required: [messages]
      properties:
        messages:
          type: array
          items:
            type: object
            required: [transport, ref, envelope]
            properties:
              transport: {type: string}
              ref: {type: string, description: "Tells it from other messages with its id. It also works as `after`."}
              flow: {type: string, description: The flow that it is part of.}
              envelope: {$ref: "#/components/schemas/Envelope"}
        next: {type: string, description: Absent on the last page.}

    Outcome:
      type: object
      required: [matched, hooks_fired, done]
      properties:
        matched: {type: integer}
        hooks_fired: {type: integer, description: How many of those have fired their hook. A retry does not undo it.}
        done: {type: integer, description: How many were retried or removed.}
        selection: {type: string, description: Only from a dry run. Send it back to act on the messages that were counted.}

    Queue:
      type: object
      required: [transport, ready, delayed, leased, oldest_ms]
      properties:
        transport: {type: string}
        failure: {type: boolean, description: Messages are parked in it.}
        ready: {type: integer}
        delayed: {type: integer}
        leased: {type: integer}
        waiting: {type: integer, description: They wait for their key.}
        oldest_ms: {type: integer, description: How long the first ready message has been due.}
        paused: {type: boolean}
        paused_until: {type: string, format: date-time, description: Only if it paused itself.}
        error: {type: string, description: Why it could not be counted. The counts are then 0.}

    Health:
      type: object
      required: [status, checks]
      properties:
        status: {type: string, enum: [ok, degraded, unavailable]}
        checks:
          type: array
          items:
            type: object
            required: [name, ok]
            properties:
              name: {type: string, description: "`worker`, or a store's scheme."}
              ok: {type: boolean}
              dsn: {type: string, description: Only with the token.}
              error: {type: string, description: Only with the token.}

    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        field: {type: string, description: "The path in the body, the parameter or the header to blame.", example: "[3].chain[0].delay"}
        receipts: {type: array, items: {$ref: "#/components/schemas/Receipt"}, description: "Those of the messages that were dispatched, in order."}
        errors:
          type: array
          description: Each failure of an inline message.
          items:
            type: object
            required: [id, type, kind, message]
            properties:
              id: {type: string}
              type: {type: string}
              handler: {type: string}
              kind: {$ref: "#/components/schemas/Kind"}
              message: {type: string}
              code: {type: string}
        done: {type: integer, description: How many messages were acted on all the same.}
