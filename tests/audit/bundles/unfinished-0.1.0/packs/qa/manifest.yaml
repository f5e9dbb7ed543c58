name: qa
version: "1.0"
description: Asks a chat endpoint about each row of a data set, and scores the replies.

input_systems:
  - name: system_under_test
    type: llm_api
    description: Its params are base_url, model, and any further fields of a chat-completions request.
  - name: judge
    type: llm_api
    required: false
    description: The model that grades replies for the scorer judge. Its params are of the same form.

input_schema:
  # The data set
  - {name: data, type: string, description: Which input is the data set. By default the only one left.}
  - {name: target_column, type: string, description: The right answer or a list of them. Default target.}
  - {name: id_column, type: string, description: By default a hash of the row.}
  - {name: strata_columns, type: array, description: Columns to break the figures down by.}
  - {name: cluster_column, type: string, description: Rows that share its value are not independent.}
  - {name: max_items, type: integer, description: Ask about only this many rows. The same ones every time.}
  # The request
  - {name: prompt, type: string, required: true, description: "The user's message, with {column} placeholders."}
  - {name: system_prompt, type: string, description: The system message. A template too.}
  - {name: turns, type: array, description: "Earlier messages, each {role, content}. Templates too."}
  - {name: turns_column, type: string, description: A column with each row's own earlier messages.}
  - {name: temperature, type: number, description: By default the endpoint's.}
  - {name: max_tokens, type: integer, description: By default the endpoint's.}
  - {name: concurrency, type: integer, description: Requests at once in each unit. Default 8.}
  - {name: retries, type: integer, description: Further tries of a request that may yet succeed. Default 5.}
  - {name: request_timeout_s, type: number, description: Seconds to wait for one reply. Default 300.}
  # Scoring
  - name: scorer
    type: string
    values: [exact, choice, includes, regex, matches, number, judge, manifest]
    description: Default exact.
  - {name: pattern, type: string, description: A regular expression that picks the answer out of the reply.}
  - {name: case_sensitive, type: boolean, description: Default false.}
  - {name: choices, type: array, description: For choice. By default the targets in the data set.}
  - {name: tolerance, type: number, description: For number. The largest difference that is right. Default 0.}
  - {name: rubric, type: string, description: For judge. What a passing answer is. A template.}
  - {name: kind, type: string, description: For manifest. The kind that a reply must be. A template.}
  - {name: kind_schemas, type: object, description: For manifest. Kind to the input that holds its schema.}
  - {name: capabilities, type: array, description: For manifest. The catalogue of capabilities.}
  - {name: rescore, type: string, description: The input that is an earlier run. Its replies are scored again.}
  - {name: rescore_pack, type: string, description: The pack id in that run. By default its only one.}

outcomes:
  - {name: correct, higher_is_better: true}
  - {name: no_answer, higher_is_better: false}
  - {name: cut_off, higher_is_better: false}
  - {name: json.parse, higher_is_better: true}
  - {name: manifest.valid, higher_is_better: true}
scores:
  - {name: latency_s, min: 0, higher_is_better: false}
  - {name: manifest.errorCount, min: 0, higher_is_better: false}
  - {name: schema.requiredCoverage, min: 0, max: 1, higher_is_better: true}
calibrates: correct

network:
  egress: ["{system_under_test.base_url}", "{judge.base_url}"]

shards: true
resumes: true
libraries: [ts_manifest]
