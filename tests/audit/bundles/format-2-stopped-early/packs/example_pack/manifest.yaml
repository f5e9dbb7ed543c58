name: "example_pack"
version: "1.0"
description: "Minimal pack used by the test suite and as a template."

input_systems:
  - name: "system_under_test"
    type: "llm_api"
    required: true

input_schema:
  - name: "max_items"
    type: "integer"
    required: false
    description: "How many records to emit. Ten by default."

emits_items: true
resumes: true
parts: true
calibrates: "correct"

strata:
  - name: "language"
    values: ["en", "pcm", "ha", "yo", "ig"]
  - name: "difficulty"
    values: ["single_step", "multi_step"]

network:
  egress: []
