# yaml-language-server: $schema=.schemas/score-card.schema.json
# Freezing pins this card with the plan, so the thresholds are fixed before any result is known.
score_card_name: language-id
levels: [gold, silver, bronze, fail]

indicators:
  - id: overall
    name: Accuracy on all phrases
    metric: {name: correct, pack_id: language_id}
    # The first rule that holds decides. These hold only if the whole interval clears the threshold.
    assessment: &accuracy
      - {level: gold, condition: greater_equal_ci_lower, threshold: 0.97}
      - {level: silver, condition: greater_equal_ci_lower, threshold: 0.80}
      - {level: bronze, condition: greater_equal_ci_lower, threshold: 0.60}
      - {level: fail, condition: greater_equal, threshold: 0}

  - id: long_phrases
    name: Accuracy on four words
    metric: {name: correct, pack_id: language_id, stratum: {length: four_words}}
    assessment: *accuracy

  - id: single_words
    name: Accuracy on single words
    metric: {name: correct, pack_id: language_id, stratum: {length: one_word}}
    assessment: *accuracy

  - id: worst_language
    name: Accuracy in the weakest language
    metric: {source: worst_stratum, name: correct, pack_id: language_id, keys: [language]}
    assessment: *accuracy
