# The build turns this into the JSON that trawld serves at /v1/openapi.json, and fills in the version.
# tests/openapi holds it against the routes, and against real requests and answers.
openapi: 3.0.3
info:
  title: Trawl
  description: The control API of a Trawl event matching appliance. Later releases may add members to any answer.
  version: ''
  license: {name: BSD-3-Clause}
servers:
  - url: /
security:
  - {}
  - token: []

paths:
  /v1/openapi.json:
    get:
      operationId: describeApi
      summary: Give this description
      responses:
        '200': {description: An OpenAPI document, content: {application/json: {schema: {type: object}}}}
        default: &failure {$ref: '#/components/responses/Failure'}

  /v1/server:
    get:
      operationId: describeServer
      summary: Describe the appliance, for a publisher
      responses:
        '200':
          description: Its listeners, clock and declarations
          content: {application/json: {schema: {$ref: '#/components/schemas/Server'}}}
        default: *failure

  /v1/flow:
    get:
      operationId: getFlow
      summary: Tell a UDP publisher how far the appliance has read
      responses:
        '200':
          description: Counts over all publishers
          content: {application/json: {schema: {$ref: '#/components/schemas/Flow'}}}
        default: *failure

  /v1/stats:
    get:
      operationId: getStats
      summary: Give the counters
      responses:
        '200':
          description: Counts since trawld started
          content: {application/json: {schema: {$ref: '#/components/schemas/Stats'}}}
        default: *failure

  /v1/cluster:
    get:
      operationId: getCluster
      summary: Show the cluster's nodes and partitions
      responses:
        '200':
          description: A single appliance gives only `enabled`
          content: {application/json: {schema: {$ref: '#/components/schemas/Cluster'}}}
        default: *failure

  /v1/cluster/nodes/{name}:
    delete:
      operationId: forgetNode
      summary: Take a node that is not running off the list
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        '200':
          description: It is off the list
          content: {application/json: {schema: {type: object, properties: {removed: {type: integer}}}}}
        default: *failure

  /v1/sources:
    get:
      operationId: listSources
      summary: Show how far each source is behind, under the event clock
      responses:
        '200':
          description: Up to 1,000, beginning with the one that holds the clock back most
          content:
            application/json:
              schema:
                type: object
                required: [sources, total]
                properties:
                  sources: {type: array, items: {$ref: '#/components/schemas/Source'}}
                  total: {type: integer}
        default: *failure

  /v1/rejects:
    get:
      operationId: listRejects
      summary: Show the latest rejected datagrams
      responses:
        '200':
          description: Up to 64, oldest first
          content:
            application/json:
              schema:
                type: object
                required: [rejects]
                properties:
                  rejects: {type: array, items: {$ref: '#/components/schemas/Reject'}}
        default: *failure

  /v1/caller:
    get:
      operationId: describeCaller
      summary: Say what the request's token may do
      responses:
        '200':
          description: The token's name, which is null without --tokens, and its roles
          content:
            application/json:
              schema:
                type: object
                required: [name, admin, subscribe, publish]
                properties:
                  name: {type: string, nullable: true}
                  admin: {type: boolean}
                  subscribe: {type: boolean}
                  publish: {type: boolean}
        default: *failure

  /v1/traffic:
    get:
      operationId: sampleTraffic
      summary: List the types and attributes in a sample of the event log
      responses:
        '200':
          description: For each type, the kind of each attribute, or for an object the kinds of its own
          content:
            application/json:
              schema:
                type: object
                required: [types]
                properties:
                  types: {type: object, additionalProperties: {type: object, additionalProperties: true}}
        default: *failure

  /v1/types:
    get:
      operationId: listTypes
      summary: List the declared types
      responses:
        '200':
          description: The current version of each
          content:
            application/json:
              schema:
                type: object
                required: [types]
                properties:
                  types: {type: array, items: {$ref: '#/components/schemas/Type'}}
        default: *failure

  /v1/types/{name}:
    get:
      operationId: showType
      summary: Show a type, by its name or alias
      parameters:
        - &name {$ref: '#/components/parameters/name'}
      responses:
        '200': {description: The type, content: {application/json: {schema: {$ref: '#/components/schemas/Type'}}}}
        default: *failure

  /v1/tables:
    get:
      operationId: listTables
      summary: List the declared tables
      responses:
        '200':
          description: In the order they were first declared
          content:
            application/json:
              schema:
                type: object
                required: [tables]
                properties:
                  tables: {type: array, items: {$ref: '#/components/schemas/Table'}}
        default: *failure

  /v1/tables/{name}:
    get:
      operationId: showTable
      summary: Show a table's columns and size
      parameters: [*name]
      responses:
        '200': {description: The table, content: {application/json: {schema: {$ref: '#/components/schemas/Table'}}}}
        default: *failure
    delete:
      operationId: dropTable
      summary: Remove a table that no rule reads, with its declaration
      parameters: [*name]
      responses:
        '200': {$ref: '#/components/responses/Removed'}
        default: *failure

  /v1/tables/{name}/rows:
    get:
      operationId: listRows
      summary: Give a table's rows, or the row for a key
      parameters:
        - *name
        - {name: key, in: query, description: An address finds the longest prefix that holds it, schema: {type: string}}
        - {$ref: '#/components/parameters/limit'}
      responses:
        '200':
          description: A row on each line, with a member for each column, and `trawl:expires` if it will
          content: {application/x-ndjson: {schema: {type: object, additionalProperties: true}}}
        default: *failure
    put:
      operationId: loadRows
      summary: Replace all of a table's rows at once
      parameters: [*name]
      requestBody:
        required: true
        description: JSON objects, CSV with a header, or a key on each line. The content tells which
        content:
          text/plain: {schema: {type: string}}
          application/vnd.trawl.table: {schema: {type: string, format: binary}}
      responses:
        '200': {$ref: '#/components/responses/Edited'}
        default: *failure
    post:
      operationId: putRows
      summary: Add rows, or replace those with the same keys, all at once
      parameters:
        - *name
        - {name: ttl, in: query, description: 'Remove them after this long, such as 15m', schema: {type: string}}
      requestBody:
        required: true
        description: JSON objects, or lines of cells in the order of the declaration
        content:
          text/plain: {schema: {type: string}}
      responses:
        '200': {$ref: '#/components/responses/Edited'}
        default: *failure
    delete:
      operationId: removeRows
      summary: Remove the rows with these keys
      parameters:
        - *name
        - {name: key, in: query, required: true, description: It may be repeated, schema: {type: string}}
      responses:
        '200': {$ref: '#/components/responses/Removed'}
        default: *failure

  /v1/rules:
    get:
      operationId: listRules
      summary: List the rules, in the order they were first added
      parameters:
        - &contains {name: contains, in: query, description: Only rules with this text in their name, schema: {type: string}}
        - &after {name: after, in: query, description: Only rules with a greater id, schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, description: At most this many, schema: {type: integer, minimum: 0}}
      responses:
        '200':
          description: A rule on each line
          headers:
            Trawl-Total: {description: 'How many rules have the text, on any page', schema: {type: integer}}
          content: {application/x-ndjson: {schema: {$ref: '#/components/schemas/Rule'}}}
        default: *failure
    post:
      operationId: addRules
      summary: Add a file's declarations and rules, all or none
      parameters:
        - name: replace
          in: query
          description: Replace rules and declarations that have the same names
          schema: {type: boolean, default: false}
        - {name: if_digest, in: query, description: From a check of the file; a conflict if what the file would replace has changed since, schema: {type: string}}
        - &since {$ref: '#/components/parameters/since'}
      requestBody: &rdl
        description: RDL, up to 256 MiB
        required: true
        content: {text/plain: {schema: {type: string}}}
      responses:
        '200':
          description: The rules are on disk and live
          content: {application/json: {schema: {$ref: '#/components/schemas/RulesAdded'}}}
        default: *failure

  /v1/rules/remove:
    post:
      operationId: removeRules
      summary: Remove several rules, all or none
      parameters:
        - &owner {$ref: '#/components/parameters/owner'}
      requestBody: &names
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [names]
              properties:
                names: &strings {type: array, items: {type: string}}
      responses:
        '200': &removed {$ref: '#/components/responses/Removed'}
        default: *failure

  /v1/rules/disable:
    post:
      operationId: disableRules
      summary: Stop rules from matching, all or none
      parameters: [*owner]
      requestBody: *names
      responses:
        '200':
          description: How many were not disabled before
          content: {application/json: {schema: {type: object, required: [disabled], properties: {disabled: {type: integer}}}}}
        default: *failure

  /v1/rules/enable:
    post:
      operationId: enableRules
      summary: Let disabled rules match again, all or none
      parameters: [*owner]
      requestBody: *names
      responses:
        '200':
          description: How many were not enabled before
          content: {application/json: {schema: {type: object, required: [enabled], properties: {enabled: {type: integer}}}}}
        default: *failure

  /v1/rules/apply:
    post:
      operationId: applyRules
      summary: Make the rules equal a file, all or none, and say what differs
      parameters:
        - {name: prune, in: query, description: Remove the rules that the file lacks, schema: {type: boolean, default: false}}
        - {name: dry_run, in: query, description: Change nothing, schema: {type: boolean, default: false}}
      requestBody:
        description: RDL, or several files of it that are one set, up to 256 MiB
        required: true
        content:
          text/plain: {schema: {type: string}}
          application/json:
            schema:
              type: object
              required: [files]
              properties:
                files:
                  type: array
                  items:
                    type: object
                    required: [name, text]
                    properties: {name: {type: string}, text: {type: string}}
      responses:
        '200':
          description: What was done, or would be
          content: {application/json: {schema: {$ref: '#/components/schemas/RulesAdded'}}}
        default: *failure

  /v1/rules/{name}:
    get:
      operationId: showRule
      summary: Show a rule, with its source
      parameters: [*name, *owner]
      responses:
        '200': {description: The rule, content: {application/json: {schema: {$ref: '#/components/schemas/Rule'}}}}
        default: *failure
    delete:
      operationId: removeRule
      summary: Remove a rule, and end its subscriptions
      parameters: [*name, *owner]
      responses:
        '200': *removed
        default: *failure

  /v1/rules/{name}/explain:
    get:
      operationId: explainRule
      summary: Say how a rule is matched
      parameters: [*name, *owner]
      responses:
        '200':
          description: The explanation
          content:
            application/json:
              schema:
                type: object
                required: [name, text, dot]
                properties:
                  name: &string {type: string}
                  text: {type: string, description: Lines of plain words}
                  dot: {type: string, description: "The rule's network, for Graphviz"}
        default: *failure

  /v1/rules/{name}/why:
    get:
      operationId: whyLogged
      summary: Say why a logged event did or did not match a rule
      parameters:
        - *name
        - *owner
        - {name: event, in: query, required: true, description: The event's id, schema: {type: string}}
      responses: &why
        '200':
          description: The explanation
          content:
            application/json:
              schema:
                type: object
                required: [rule, event, matched, verdict, summary, conditions, notes]
                properties:
                  rule: *string
                  event: *string
                  matched: {type: boolean}
                  verdict:
                    type: string
                    enum: [matched, other_type, condition, no_partner, cancelled, cancels, waiting, having, count,
                           counted, consumed, warming_up, late, suppressed, unknown_key, limit, before_rule, disabled,
                           rejected, unknown]
                  summary: {type: string, description: The reason in plain words}
                  notes: {type: array, items: *string}
                  conditions:
                    type: array
                    items:
                      type: object
                      required: [variable, test, result, values, depth]
                      properties:
                        variable: {type: string, description: "Whose test it is, or `having`"}
                        event: {type: string, description: The partner that was tested}
                        test: *string
                        result: {type: string, enum: ["true", "false", unknown]}
                        values: {type: object, additionalProperties: true}
                        cause: {type: string, description: Why it is unknown}
                        depth: {type: integer, description: "How many of and, or and not it is inside"}
                        parts: {type: integer}
                        parts_omitted: {type: integer}
        default: *failure
    post:
      operationId: whyGiven
      summary: Say why a given event would or would not match a rule. Nothing is published
      parameters:
        - *name
        - *owner
        - {name: event, in: query, description: Which event of the body, schema: {type: integer, default: 1}}
      requestBody:
        description: One event in any encoding; or, as application/x-ndjson, up to 1,000 with one on each line
        required: true
        content:
          application/json: {schema: {type: object, additionalProperties: true}}
          application/x-ndjson: {schema: *string}
      responses: *why

  /v1/events:
    post:
      operationId: publish
      summary: Publish events, and wait until they and their matches are on disk
      parameters:
        - {name: type, in: query, description: The type of every event, schema: {type: string}}
        - name: format
          in: query
          description: How the body is read. In text and syslog, each line is an event
          schema: {type: string, enum: [auto, json, text, syslog, xml], default: auto}
        - {name: records, in: query, description: The path of the list that holds the events, schema: {type: string}}
      requestBody:
        description: >-
          One message of up to 1 MiB in any encoding; or up to 64 MiB of JSON events, in an array or one after another;
          or, as application/x-ndjson, a message on each line. It may be sent with Content-Encoding gzip or deflate
        required: true
        content:
          application/octet-stream: &bytes {schema: {type: string, format: binary}}
          application/x-ndjson: *bytes
      responses:
        '200':
          description: Every event was matched
          content: &published {application/json: {schema: {$ref: '#/components/schemas/Published'}}}
        '422': {description: 'Some events were rejected, and the others matched', content: *published}
        default: *failure

  /v1/events/{id}:
    get:
      operationId: showEvent
      summary: Show a logged event, by an id from a match
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}, example: 0.1.0.27.0}
      responses:
        '200':
          description: The event, as its listener read it. A 404 says why the log lacks it
          content:
            application/json:
              schema:
                type: object
                required: [id, time, arrived, type, attributes, sender]
                properties:
                  id: *string
                  time: {type: string, description: "Its own under the event clock, and otherwise when it arrived"}
                  arrived: *string
                  type: *string
                  attributes: {type: object, additionalProperties: true}
                  acl: {type: object, additionalProperties: true, description: The parameters of its ACL message}
                  sender: {type: string, description: "An address and port, or else the transport"}
        default: *failure

  /v1/notifications:
    get:
      operationId: readNotifications
      summary: Read or follow stored matches
      parameters:
        - {name: rule, in: query, description: Only these rules, schema: *strings}
        - &label {name: label, in: query, description: 'NAME=VALUE: only rules with such labels', schema: *strings}
        - *owner
        - &from {$ref: '#/components/parameters/from'}
        - name: follow
          in: query
          description: Keep sending new matches, as server-sent events
          schema: {type: boolean, default: false}
        - &limit {$ref: '#/components/parameters/limit'}
        - &wait {$ref: '#/components/parameters/wait'}
        - {name: Last-Event-ID, in: header, description: 'When following, overrides from', schema: *string}
      responses:
        '200':
          description: A match on each line, or in each event. An error ends an answer that fails part-way
          headers: &end-token
            Trawl-End-Token: {description: The token to go on from, schema: *string}
          content:
            application/x-ndjson:
              schema: {anyOf: [$ref: '#/components/schemas/Match', $ref: '#/components/schemas/Failure']}
            text/event-stream: {schema: *string}
        default: *failure

  /v1/history:
    get:
      operationId: searchHistory
      summary: Select logged messages with an XPath expression
      parameters: &history-parameters
        - {name: xpath, in: query, description: 'Over the ACL XML form of each message, in place of rules', schema: *string}
        - *since
        - {name: until, in: query, description: 'The time to end with, in the forms that since takes', schema: *string}
        - {name: from, in: query, description: The token of a result of the same query to go on after, schema: *string}
        - *limit
      responses: &history-responses
        '200':
          description: A result or a warning on each line. An error ends an answer that fails part-way
          content:
            application/x-ndjson:
              schema:
                anyOf:
                  - $ref: '#/components/schemas/Match'
                  - $ref: '#/components/schemas/LoggedMessage'
                  - $ref: '#/components/schemas/Warning'
                  - $ref: '#/components/schemas/Failure'
        default: *failure
    post:
      operationId: replayHistory
      summary: Run rules over the event log, storing nothing
      parameters: *history-parameters
      requestBody: *rdl
      responses: *history-responses

  /v1/delta:
    post:
      operationId: queryDelta
      summary: Run a Delta query on the graph that logged events make
      parameters:
        - {name: edges, in: query, description: 'Which events are edges; by default Link(from, label, to)', schema: *string}
        - *since
        - {name: until, in: query, description: 'The time to end with, in the forms that since takes', schema: *string}
        - {name: format, in: query, schema: {type: string, enum: [json, dot], default: json}}
        - {name: timeout, in: query, description: A duration of at most 1h; by default 60s, schema: *string}
        - {name: memory, in: query, description: A size of at most a quarter of --total-state; by default 1G, schema: *string}
      requestBody:
        description: The query, up to 64 KiB
        required: true
        content: {text/plain: {schema: {type: string}}}
      responses:
        '200':
          description: Any warnings, and then a member on each line, or a formula's value
          content:
            application/x-ndjson:
              schema:
                anyOf:
                  - $ref: '#/components/schemas/Warning'
                  - {type: object, required: [value], properties: {value: {type: boolean}}}
                  - type: object
                    required: [in, label]
                    properties:
                      in: {type: integer, description: The set that has this member; 0 is the result}
                      label: *string
                      vertex: *string
                      pair: {type: array, items: *string}
                      set: {type: integer}
                      copy_of: *string
            text/vnd.graphviz: {schema: *string}
        default: *failure

  /v1/subscriptions:
    get:
      operationId: listSubscriptions
      summary: List the subscriptions
      parameters:
        - {name: failing, in: query, description: Only those with an error or refused matches, schema: {type: boolean}}
        - {name: lag, in: query, description: Count the matches that wait for each, schema: {type: boolean}}
      responses:
        '200':
          description: In the order of their ids
          content:
            application/json:
              schema:
                type: object
                required: [subscriptions]
                properties:
                  subscriptions: {type: array, items: {$ref: '#/components/schemas/Subscription'}}
        default: *failure
    post:
      operationId: subscribe
      summary: Have matches sent to an address
      parameters: [*owner]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: '#/components/schemas/NewSubscription'}}}
      responses:
        '201': &subscription {$ref: '#/components/responses/Subscription'}
        default: *failure

  /v1/subscriptions/{id}:
    delete:
      operationId: unsubscribe
      summary: End a subscription
      parameters:
        - &id {$ref: '#/components/parameters/id'}
      responses:
        '200': *removed
        default: *failure

  /v1/subscriptions/{id}/renew:
    post:
      operationId: renewSubscription
      summary: Start a subscription's lease again, or move it
      parameters: [*id]
      requestBody:
        content: {application/json: {schema: {$ref: '#/components/schemas/Renewal'}}}
      responses:
        '200': *subscription
        default: *failure

  /v1/subscriptions/{id}/failed:
    get:
      operationId: listFailedMatches
      summary: List the matches that an HTTP subscriber refused, and that were set aside
      parameters: [*id]
      responses:
        '200':
          description: The matches
          content: {application/json: {schema: {$ref: '#/components/schemas/FailedMatches'}}}
        default: *failure

  /v1/subscriptions/{id}/retry:
    post:
      operationId: retryFailedMatches
      summary: Send the matches that were set aside again
      parameters: [*id]
      responses:
        '200':
          description: They are being sent
          content: {application/json: {schema: {$ref: '#/components/schemas/Retry'}}}
        default: *failure

  /v1/subscriptions/{id}/messages:
    get:
      operationId: pullMessages
      summary: Give an agent's matches as ACL messages
      parameters: [*id, *from, *limit, *wait]
      responses:
        '200':
          description: Each match is an inform, in the representation that the agent subscribed in
          headers: *end-token
          content: &acl
            text/plain: {schema: *string}
            application/xml: {schema: *string}
        default: *failure

  /v1/rules/check:
    post:
      operationId: checkRules
      summary: Compile a rule file against the declared types, and change nothing
      parameters:
        - {name: traffic, in: query, description: Also give cautions, schema: {type: boolean}}
      requestBody:
        description: RDL, up to 2 MiB
        content: {text/plain: {schema: {type: string}}}
      responses:
        '200':
          description: The verdict. The file compiles if there are no diagnostics
          content: {application/json: {schema: {$ref: '#/components/schemas/Verdict'}}}
        default: *failure

  /v1/network:
    get:
      operationId: describeNetwork
      summary: Give the Rete network of some rules, with each shared node once
      parameters:
        - {name: rule, in: query, description: Only this rule, schema: {type: string}}
        - {$ref: '#/components/parameters/owner'}
        - *contains
        - *after
        - {name: limit, in: query, description: At most this many rules, schema: {type: integer, maximum: 200, default: 25}}
      responses:
        '200':
          description: Each node comes after its inputs
          content: {application/json: {schema: {$ref: '#/components/schemas/Network'}}}
        default: *failure

  /v1/notifications/latest:
    get:
      operationId: latestNotifications
      summary: Give the newest few matches, for showing to people
      parameters:
        - {name: rule, in: query, description: Only these rules, schema: {type: array, items: {type: string}}}
        - *label
        - {$ref: '#/components/parameters/owner'}
        - {name: from, in: query, description: Only matches after this token, schema: {type: string}}
        - {name: before, in: query, description: Only matches before this token, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
      responses:
        '200':
          description: Newest first
          content:
            application/json:
              schema:
                type: object
                required: [matches, complete, token]
                properties:
                  matches: {type: array, items: {$ref: '#/components/schemas/Match'}}
                  complete: {type: boolean, description: False when older matches may have been left out}
                  older: {type: string, description: The `before` with which to ask for those}
                  token: {type: string}
        default: *failure

  /v1/monitor:
    get:
      operationId: monitor
      summary: Give the counters, core time, ring depths, latencies and busiest rules
      parameters:
        - {name: busiest, in: query, description: How many rules, schema: {type: integer, maximum: 100, default: 10}}
      responses:
        '200':
          description: One reading; rates come from the difference of two
          content: {application/json: {schema: {$ref: '#/components/schemas/Reading'}}}
        default: *failure

  /v1/channels:
    get:
      operationId: listChannels
      summary: Give the channel tree
      responses:
        '200': &channel-tree
          description: Each channel comes before those below it
          content:
            application/json:
              schema:
                type: object
                required: [channels, limit, refused, sampling]
                properties:
                  channels: {type: array, items: {$ref: '#/components/schemas/Channel'}}
                  limit: {type: integer}
                  refused: {type: integer, description: How often a policy found the tree full}
                  sampling: {type: boolean, description: False when the event log is off}
        default: *failure
    post:
      operationId: addChannel
      summary: Make a channel, and pin it
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [path], properties: {path: *string}}}}
      responses:
        '201': &channel
          description: The channel
          content: {application/json: {schema: {$ref: '#/components/schemas/Channel'}}}
        default: *failure

  /v1/channels/{path}:
    get:
      operationId: showChannel
      summary: Give a channel and those below it
      parameters:
        - &channel-path {name: path, in: path, required: true, schema: *string, description: With each / as %2F}
      responses:
        '200': *channel-tree
        default: *failure
    delete:
      operationId: removeChannel
      summary: Remove a channel and those below it
      parameters: [*channel-path]
      responses:
        '200': *removed
        default: *failure

  /v1/channels/{path}/pin:
    post:
      operationId: pinChannel
      summary: Pin or unpin a channel
      parameters: [*channel-path]
      requestBody:
        content: {application/json: {schema: {type: object, properties: {pinned: {type: boolean, default: true}}}}}
      responses:
        '200': *channel
        default: *failure

  /v1/backup:
    get:
      operationId: backUp
      summary: Stream a backup of all that is stored
      responses:
        '200': {description: A file for trawlctl restore, content: {application/octet-stream: *bytes}}
        default: *failure

  /acc:
    post:
      operationId: sendAgentMessage
      summary: Take a FIPA ACL message, bare or by FIPA's HTTP transport
      requestBody:
        required: true
        content:
          <<: *acl
          multipart/mixed: *bytes
      responses:
        '200': {description: "The reply, unless it is sent to the agent's address", content: *acl}
        default:
          description: A refusal
          content:
            <<: *acl
            application/json: {schema: {$ref: '#/components/schemas/Failure'}}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: Needed when trawld runs with --tokens}

  parameters:
    name: {name: name, in: path, required: true, schema: *string}
    id: {name: id, in: path, required: true, schema: &count {type: integer, format: int64, minimum: 0}}
    owner: {name: owner, in: query, description: The agent whose rules are meant, schema: *string}
    from: {name: from, in: query, description: 'start, now, or a token to go on after', schema: *string}
    limit: {name: limit, in: query, description: The most results to give, schema: *count}
    wait: {name: wait, in: query, description: 'How long to wait for a first match, up to 60s', schema: *string}
    since:
      name: since
      in: query
      description: Begin with logged events of this time, as ISO 8601, a number since 1970, a duration ago, start or now
      schema: *string

  responses:
    Failure:
      description: What was wrong
      content: {application/json: {schema: {$ref: '#/components/schemas/Failure'}}}
    Removed:
      description: How many were removed
      content: {application/json: {schema: {type: object, required: [removed], properties: {removed: *count}}}}
    Edited:
      description: The change is stored, and the next event sees it
      content:
        application/json:
          schema:
            type: object
            required: [read, rows, warnings]
            properties:
              read: {type: integer, description: The rows in the body}
              rows: {type: integer, description: The rows that the table has now}
              warnings: {type: array, items: *string}
    Subscription:
      description: The subscription
      content: {application/json: {schema: {$ref: '#/components/schemas/Subscription'}}}

  schemas:
    Failure:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties:
            code: {type: string, description: 'Such as bad_request, not_found, conflict or unavailable'}
            message: *string
            diagnostics:
              type: array
              items:
                type: object
                required: [line, column, message, excerpt]
                properties: {file: *string, line: *count, column: *count, message: *string, excerpt: *string}

    Table:
      type: object
      required: [name, columns, rows, memory, memory_limit, source]
      properties:
        name: *string
        columns:
          type: array
          description: The first is the key
          items:
            type: object
            required: [name, kind]
            properties: {name: *string, kind: {type: string, enum: [int, number, string, bool, network]}}
        rows: *count
        memory: {type: integer, format: int64, description: In bytes}
        memory_limit: {type: integer, format: int64, description: What the other tables leave of --table-memory}
        source: {type: string, description: Its declaration in RDL}

    Warning:
      type: object
      required: [warning]
      properties:
        warning: {type: object, required: [code, message], properties: {code: *string, message: *string}}

    Server:
      type: object
      required: [version, port, udp, clock, time, lateness, shards, event_log, dataplane, catalog]
      properties:
        version: *string
        port: {type: string, description: The kind of --port}
        udp:
          type: array
          items:
            type: object
            required: [address, max_datagram]
            properties:
              address: *string
              max_datagram: *count
              format: *string
              type: &string-or-null {type: string, nullable: true}
              records: {type: string, description: The list that holds the events of each datagram}
              charset: {type: string, description: The character set that the listener was given}
        tcp:
          type: array
          items:
            type: object
            required: [address, format, type, tls]
            properties: {address: *string, format: *string, type: *string-or-null, tls: {type: boolean}}
        clock: {type: string, enum: [arrival, event]}
        time: {type: string, description: The attribute that the event clock reads}
        lateness: &duration {type: string, example: 90s}
        by_source: {type: boolean, description: The event clock keeps a watermark for each source}
        source: {type: string, nullable: true}
        idle: {type: string, nullable: true, example: 12s}
        cores: *count
        lanes: *count
        shards: *count
        layouts: {type: array, description: The current version of each, items: {$ref: '#/components/schemas/Type'}}
        event_log: &boolean {type: boolean}
        link:
          type: object
          nullable: true
          description: The device under a DPDK port; null on socket and pcap
          required: [device, up, mbps, mac, driver, checksum_offload, rss]
          properties:
            device: *string
            up: *boolean
            mbps: {type: integer, nullable: true}
            mac: *string
            driver: *string
            checksum_offload: *boolean
            rss: *boolean
        dataplane:
          type: object
          required: [running, pid, epoch]
          properties: {running: *boolean, pid: {type: integer, nullable: true}, epoch: *count}
        catalog:
          type: array
          description: Every version of every declaration, oldest first, each with only its own fields
          items: {$ref: '#/components/schemas/Type'}

    Flow:
      type: object
      required: [datagrams_received, datagrams_dropped, window_bytes, work_done]
      properties: {datagrams_received: *count, datagrams_dropped: *count, window_bytes: *count, work_done: *count}

    Cluster:
      type: object
      required: [enabled]
      properties:
        enabled: {type: boolean}
        name: {type: string}
        node: {type: string, description: The one that answers}
        connected: {type: boolean}
        problem: {<<: *string-or-null, description: Why it is not connected}
        replicas: *count
        generation: *count
        nodes:
          type: array
          items:
            type: object
            required: [name, number, state, partitions]
            properties:
              name: {type: string}
              number: *count
              state: {type: string, enum: [up, down, left]}
              partitions: *count
              http: {type: string}
              generation: *count
              queued_bytes: *count
              forwarded_events: *count
              forwarded_bytes: *count
              dropped: *count
              notification_lag: &lag {type: integer, nullable: true, description: Batches that have yet to be read}
              watermark: {type: string, nullable: true, description: The time up to which the streams have all its events}
        partitions:
          type: array
          items:
            type: object
            required: [index, owner]
            properties:
              index: *count
              owner: *string-or-null
              position: *count
              lag: *lag
              events: *count
              late: *count
              duplicates: *count
              rule_limit: *count

    Stats:
      type: object
      required: [events_received, events_rejected, events_prefiltered, events_late, notifications, rules, drops]
      properties:
        events_received: *count
        events_rejected: *count
        events_prefiltered: *count
        events_late: *count
        notifications: *count
        rules: *count
        drops: {type: object, description: A count for each reason, additionalProperties: *count}
        brokers:
          type: array
          description: Each --kafka and --mqtt listener, if there is any
          items:
            type: object
            required: [kind, address, topic, state, messages, last_error, last_error_time]
            properties:
              kind: {type: string, enum: [kafka, mqtt]}
              address: *string
              topic: *string
              state: {type: string, enum: [connected, behind, waiting, disconnected]}
              messages: *count
              partitions: *count
              lag: *count
              last_error: *string-or-null
              last_error_time: *string-or-null
        flagged_rules:
          type: array
          items:
            type: object
            required: [name, owner, limits]
            properties:
              name: *string
              owner: *string-or-null
              limits: &limits {type: array, items: {$ref: '#/components/schemas/LimitHit'}}
      additionalProperties: {type: number}

    LimitHit:
      type: object
      required: [limit, count, advice]
      properties: {limit: *string, count: *count, advice: *string}

    Reject:
      type: object
      required: [time, reason, sender, error, length, excerpt]
      properties:
        time: &time {type: string, format: date-time}
        reason: *string
        sender: {type: string, description: 'An address, or else http, kafka or mqtt'}
        error: *string
        length: *count
        excerpt: *string

    Source:
      type: object
      required: [name, kind, time, lag_s, silent_s, idle, events, late]
      properties:
        name: *string
        kind: {type: string, enum: [udp, tcp, http, kafka, mqtt, reliable, attribute]}
        time: *time
        lag_s: {type: number, description: Seconds by which its time is behind the newest of any source}
        silent_s: {type: number}
        idle: {type: boolean, description: It no longer holds the clock}
        events: *count
        late: *count

    Type:
      type: object
      required: [name, alias, extends, fields]
      properties:
        name: *string
        alias: *string-or-null
        extends: *string-or-null
        fields:
          type: array
          items:
            type: object
            required: [name, kind]
            properties:
              name: *string
              kind: *string
        version: *count
        kind: {type: string, enum: [event, layout]}
        makes: {type: array, description: The types that a layout makes, items: *string}
        fingerprint: *count
        source: {type: string, description: The declaration in RDL}

    Rule:
      type: object
      required: [name, owner, id, version, kind, matches, suppressed, held, memory, skipped, late, unfit, misused_lists,
        withheld, warming_up, warming_until, enabled, last_match, limits]
      properties:
        name: *string
        owner: *string-or-null
        id: *count
        version: *count
        kind: {type: string, enum: [filter, current values, window, absence, aggregate, counted]}
        matches: *count
        suppressed: *count
        held: *count
        memory: *count
        skipped: *count
        late: *count
        unfit: *count
        misused_lists: *count
        withheld: *count
        warming_up: {type: boolean}
        enabled: {type: boolean}
        last_match: {type: string, format: date-time, nullable: true}
        warming_until: {type: string, format: date-time, nullable: true}
        limits: *limits
        labels: &labels {type: object, description: "The rule's labels, if it has any", additionalProperties: true}
        source: {type: string, description: 'Its RDL, when one rule is shown'}

    RulesAdded:
      type: object
      required: [added, replaced, unchanged, types, warnings, warning_count]
      properties:
        added: *count
        replaced: *count
        unchanged: *count
        types: *count
        warnings:
          type: array
          items:
            type: object
            required: [rule, line, column, message]
            properties: {rule: *string, file: *string, line: *count, column: *count, message: *string}
        warning_count: *count
        changes:
          type: array
          description: This and the next four are only in the answer to apply
          items:
            type: object
            required: [action, what, name, before, after]
            properties:
              action: {type: string, enum: [add, change, remove]}
              what: {type: string, enum: [rule, declaration]}
              name: *string
              before: *string-or-null
              after: *string-or-null
        change_count: *count
        removed: *count
        not_in_file: *count
        dry_run: {type: boolean}
        state:
          type: object
          description: Counts of the replaced rules that had state, by what became of it
          required: [kept, rebuilt, lost, losses]
          properties:
            kept: *count
            rebuilt: *count
            lost: *count
            losses:
              type: array
              items:
                type: object
                required: [rule, owner, message]
                properties: {rule: *string, owner: *string-or-null, message: *string}
        past_matches: *count
        past_repeats: *count
        log_gap: *boolean
        limited: *boolean

    Published:
      type: object
      required: [messages, rejected_count, rejected]
      properties:
        messages: *count
        rejected_count: *count
        rejected:
          type: array
          items:
            type: object
            required: [line, index, reason, error]
            properties: {line: *count, index: *count, reason: *string, error: *string}

    Match:
      type: object
      required: [rule, time, events, data, token]
      properties: &match
        rule: *string
        owner: *string
        time: *time
        events: *strings
        data: {type: object, description: What the rule's getData names, additionalProperties: true}
        labels: *labels
        id: *string
        overdue: *boolean
        gap: {type: boolean, description: It rests on events not having come while input may have been lost}
        token: *string

    LoggedMessage:
      type: object
      required: [event, time, message, token]
      properties: {event: *string, time: *time, message: *string, token: *string}

    Channel:
      type: object
      required: [path, parent, step, depth, where, rate, subscribers, pinned, policy, reason]
      properties:
        path: {type: string, example: Job/country=Ireland/weight<10}
        parent: {type: string, nullable: true}
        step: {type: string, description: The last part of the path}
        depth: {type: integer, description: How many tests the path has}
        where: {type: string, nullable: true, description: Those tests in RDL}
        rate: {type: number, nullable: true, description: 'Events a second, estimated'}
        subscribers: *count
        pinned: *boolean
        policy: {type: string, nullable: true, description: The policy that wants the channel}
        reason: {type: string, description: Why it exists}

    NewSubscription:
      type: object
      required: [to]
      properties:
        rule: {type: string, description: "A rule's name, a glob, or * for all rules"}
        rules: {<<: *strings, description: 'Several names or globs, in place of rule'}
        channel: {type: string, description: "A channel's path, in place of rule. Then to may also be pull"}
        labels:
          type: object
          description: For each name, a value or a list of which the rule must have one. Then rule may be left out
          example: {severity: [high, critical]}
        to:
          type: string
          description: A udp, tcp, tls, http, https, kafka, kafkas, mqtt or mqtts URL, on loopback or within --allow-deliver
          example: 'udp://127.0.0.1:9000'
        encoding: {type: string, enum: [json, syslog, content, acl, xml, alertmanager, slack], default: json}
        batch: {type: integer, minimum: 1, maximum: 10000, description: The most matches in one request}
        template: {type: string, description: Filled in for each match; never shown again}
        content_type:
          type: string
          description: "The template's: json, ndjson, xml, html, form, text, syslog or a media type"
        config: &broker-config
          {type: object, additionalProperties: *string, description: "A broker's settings; never shown again"}
        ca: &target-ca {type: string, description: 'In PEM: the only authority to trust for the target'}
        certificate: &client-certificate {type: string, description: 'In PEM: a client certificate to show the target'}
        key: &client-key {type: string, description: "In PEM: that certificate's key; never shown again"}
        lease: *duration
        headers: &headers
          {type: object, additionalProperties: *string, description: Sent with each match over HTTP; never shown again}
        from: &start {type: string, description: 'now; but for udp, also start or a token'}

    Renewal:
      type: object
      properties:
        lease: *duration
        to: {type: string, description: A new target of the same kind}
        headers: *headers
        config: *broker-config
        ca: *target-ca
        certificate: *client-certificate
        key: *client-key
        from: *start

    Subscription:
      type: object
      required: [id, rule, owner, to, encoding, lease, expires, token]
      properties:
        id: *count
        rule: *string
        rules: *strings
        globs: *strings
        headers: {<<: *strings, description: Their names}
        by: {type: string, description: "The name of the token that made it, or @ and an agent's address"}
        owner: *string-or-null
        node: {<<: *count, description: 'In a cluster, the number of its home node'}
        to: {type: string, description: 'A URL, with *** for what may be a secret, or pull'}
        labels: {type: object, additionalProperties: *strings}
        batch: *count
        content_type: *string
        template: &is-set {type: boolean, description: True when it has one}
        config: *is-set
        ca: *is-set
        certificate: *is-set
        repeated: {<<: *count, description: Matches written again after a TCP or TLS connection broke}
        encoding: *string
        lease: {<<: *duration, nullable: true}
        expires: {<<: *time, nullable: true}
        token: {type: string, description: 'How far it has been delivered; for udp or pull, where it began'}
        delivered: *count
        failures: *count
        failed: {<<: *count, description: How many matches are set aside}
        waiting: {<<: *count, description: 'With lag, how many matches it has yet to get'}
        waiting_is_exact: {type: boolean, description: False when there may be more}
        waiting_since: {<<: *time, nullable: true, description: The time of the first of them}
        expired: *count
        last_error: *string-or-null
    FailedMatches:
      type: object
      required: [failed, complete]
      properties:
        failed:
          type: array
          items:
            type: object
            required: [rule, time, events, data, token, status, refused]
            properties:
              <<: *match
              status: {type: integer, description: That the subscriber last answered with}
              refused: *time
        complete: &all-nodes {type: boolean, description: False when a node of the cluster did not answer}
    Retry:
      type: object
      required: [retrying, complete]
      properties: {retrying: *count, complete: *all-nodes}
    Verdict:
      type: object
      required: [diagnostics, rules, types, taken, redeclared, digest, warnings, warning_count]
      properties:
        diagnostics: {$ref: '#/components/schemas/Failure/properties/error/properties/diagnostics'}
        rules: *count
        types: *count
        taken: {type: array, description: Up to 100 of the file's rule names that are in use, items: *string}
        redeclared: {type: array, description: Up to 100 live declarations that the file would change, items: *string}
        digest: {type: string, description: Stands for all that the file would replace; for if_digest}
        cautions:
          type: array
          description: With traffic, up to 20 types and attributes that may be misspelt
          items:
            type: object
            required: [line, column, message]
            properties: {line: *count, column: *count, message: *string}
        warnings: {$ref: '#/components/schemas/RulesAdded/properties/warnings'}
        warning_count: *count
    Network:
      type: object
      required: [nodes, total, last_id]
      properties:
        total: *count
        last_id: *count
        nodes:
          type: array
          items:
            type: object
            required: [kind, label, inputs]
            properties:
              kind: {type: string, enum: [type, test, memory, join, absence, aggregate, rule]}
              label: *string
              inputs: {type: array, description: Indexes into nodes, items: *count}
              rules: {type: integer, description: How many live rules use it}
              name: *string
              owner: {type: string, nullable: true}
    Reading:
      type: object
      required: [status, uptime_ns, epoch, stats, cores, rings, latency, busiest]
      properties:
        status: {type: string, description: As /healthz gives it}
        uptime_ns: *count
        epoch: *count
        stats: {type: object, description: 'As /v1/stats, without the flagged rules', additionalProperties: true}
        cores:
          type: array
          items: {type: object, properties: {core: *count, role: *string, busy_ns: *count}}
        rings:
          type: array
          items: {type: object, properties: {ring: *string, core: *count, bytes: *count, capacity: *count}}
        latency:
          type: object
          properties:
            bounds_ns: {type: array, items: *count}
            counts: {type: array, items: *count}
        busiest:
          type: array
          items:
            type: object
            properties: {name: *string, owner: {type: string, nullable: true}, kind: *string, matches_per_s: {type: number}}
