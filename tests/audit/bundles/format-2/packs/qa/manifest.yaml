name: qa
version: "2.0"
description: Asks a system about each row of a data set, and scores the replies.

input_systems:
  - name: system_under_test
    type: llm_api
    description: Its params depend on its api; most take base_url, model, and further fields of a request.
  - name: judge
    type: llm_api
    required: false
    description: The model that grades replies for the scorer judge. It may be on any api.

input_schema:
  # The data set
  - {name: data, type: string, description: Which input is the data set. By default the only one left.}
  - {name: data_part, type: string, description: The sheet or the JSON list that holds the rows.}
  - {name: columns, type: array, description: The names of the columns of a table with no header.}
  - {name: id_column, type: string, description: By default a hash of the row.}
  - {name: strata_columns, type: array, description: Columns to break the figures down by.}
  - {name: cluster_column, type: string, description: Rows that share its value are not independent.}
  - {name: choices_column, type: any, description: "Each row's own options: a column, or a list of columns."}
  - {name: max_items, type: integer, description: Ask about only this many rows. The same ones every time.}
  # The conversation
  - {name: prompt, type: string, description: "The user's message, with {column} placeholders."}
  - {name: system_prompt, type: string, description: The system message. A template too.}
  - {name: turns, type: array, description: "Earlier messages, each {role, content}. Templates too."}
  - {name: turns_column, type: string, description: A column with each row's own earlier messages.}
  - {name: images, type: array, description: Files among the inputs that go with the prompt. Templates too.}
  - {name: tools, type: array, description: "Tools that the model may call, in OpenAI's form."}
  - {name: tools_column, type: string, description: A column with each row's own tools.}
  - {name: follow_ups, type: array, description: Each is sent after the model's reply. Templates too.}
  - {name: follow_ups_column, type: string, description: A column with each row's own follow-ups.}
  # Requests
  - {name: temperature, type: number, description: By default the endpoint's.}
  - {name: max_tokens, type: integer, description: By default the endpoint's.}
  - {name: finish_reasons, type: object, description: What a finish reason means that qa does not know.}
  - {name: concurrency, type: integer, description: Requests at once in each unit. Default 8.}
  - {name: retries, type: integer, description: Further tries of a request that may yet succeed. Default 5.}
  - {name: request_timeout_s, type: number, description: Seconds to wait for one reply. Default 300.}
  - {name: rescore, type: string, description: The input that is an earlier run. Its replies are scored again.}
  - {name: rescore_pack, type: string, description: The pack id in that run. By default its only one.}
  - {name: reuse, type: string, description: The input that is an earlier run. Only what it lacks is asked.}
  - {name: reuse_pack, type: string, description: The pack id in that run. By default its only one.}
  # Scoring. What follows check_timeout_s is short for one check, named correct.
  - {name: checks, type: object, description: Several checks of each reply. Name to scorer and parameters.}
  - {name: labels, type: boolean, description: Whether rows give the target and the answer of each choice check.}
  - {name: check_timeout_s, type: number, description: Seconds to wait for a Python check. Default 30.}
  - name: scorer
    type: string
    values: [exact, choice, includes, regex, matches, number, json, tool_call, judge, manifest, python]
    description: Default exact.
  - {name: higher_is_better, type: boolean, description: Default true.}
  - {name: target_column, type: string, description: The right answer or a list of them. Default target.}
  - {name: target_pattern, type: string, description: A regular expression that picks the target out of it.}
  - {name: target_index_from, type: integer, description: "The target is an index into the choices, from 0 or 1."}
  - {name: pattern, type: string, description: A regular expression that picks the answer out of the reply.}
  - {name: case_sensitive, type: boolean, description: Default false.}
  - {name: choices, type: array, description: For choice. By default the targets in the data set.}
  - {name: tolerance, type: number, description: For number. The largest difference that is right. Default 0.}
  - {name: fields, type: array, description: For json. The fields to compare. By default the whole target.}
  - {name: rubric, type: string, description: For judge. What a passing answer is. A template.}
  - {name: show_images, type: boolean, description: For judge. Whether it is sent the images. Default true.}
  - {name: scale, type: array, description: For judge and python. The lowest and the highest score.}
  - {name: call, type: string, description: "For python. The function, as module:name."}
  - {name: kind, type: string, description: For manifest. The kind that a reply must be. A template.}
  - {name: kind_schemas, type: object, description: For manifest. Kind to the input that holds its schema.}
  - {name: capabilities, type: array, description: For manifest. The catalogue of capabilities.}

# Freeze replaces these by the outcomes and scores of the plan at hand.
outcomes:
  - {name: correct, higher_is_better: true}
  - {name: no_answer, higher_is_better: false}
  - {name: cut_off, higher_is_better: false}
  - {name: retried, higher_is_better: false}
scores:
  - {name: latency_s, min: 0, higher_is_better: false, depends_on_load: true}
calibrates: correct

network:
  egress: ["{system_under_test.base_url}", "{judge.base_url}"]

shards: true
resumes: true
parts: true
moves_traces: true
takes_turns: true
libraries: [ts_qa, ts_manifest]
