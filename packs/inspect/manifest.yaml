name: inspect
version: "1.0"
description: Runs an Inspect task against the plan's system, and reports a row for each sample.

input_systems:
  - name: system_under_test
    type: llm_api
    description: Its params are base_url, model, and any of Inspect's generation settings.
  - name: grader
    type: llm_api
    required: false
    description: The model in Inspect's role grader, which its model-graded scorers ask.

input_schema:
  - {name: task, type: string, required: true, description: "An input that is a task file: FILE or FILE@TASK."}
  - {name: task_args, type: object, description: Arguments of the task's function.}
  - {name: score_names, type: array, description: The task's values that are numbers. All others pass or fail.}
  - {name: id_key, type: string, description: The key of a sample's metadata that identifies it. By default its id.}
  - {name: strata_keys, type: array, description: Keys of the metadata to break the figures down by.}
  - {name: cluster_key, type: string, description: Samples that share its value are not independent.}
  - {name: concurrency, type: integer, description: Samples at once in each unit. Default 8.}
  - {name: retries, type: integer, description: Further tries of a request that may yet succeed. Default 5.}

network:
  egress: ["{system_under_test.base_url}", "{grader.base_url}"]

resources: {memory_mb: 4096}
shards: true
resumes: true
parts: true
moves_traces: true
libraries: [ts_import]
