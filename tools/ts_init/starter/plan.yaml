# yaml-language-server: $schema=.schemas/plan.schema.json
plan_name: language-id
access_tier: black_box
seed: 7
score_card: scorecard.yaml
analysis:
  by: [language, length]

systems:
  identifier:
    type: llm_api
    params:
      # To evaluate your own system, change these two. Any OpenAI-compatible chat endpoint will do.
      base_url: http://127.0.0.1:18917/v1
      model: demo-language-id
    # If it needs a key, name the environment variable that holds it.
    # secrets: [OPENAI_API_KEY]

packs:
  - id: language_id
    pack: qa
    systems:
      system_under_test: identifier
    inputs:
      phrases.jsonl: data/phrases.jsonl
    strata: [language, length]
    params:
      prompt: |-
        Which language is the phrase below in: English, Hausa, Igbo, Pidgin or Yoruba?
        Answer with one word.

        {text}
      scorer: choice
      choices: [English, Hausa, Igbo, Pidgin, Yoruba]
      target_column: language
      id_column: id
      # For a quick trial:
      # max_items: 20
