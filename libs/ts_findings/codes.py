"""Every finding's code, and what its reader can do about it. docs/reference/findings.md explains each."""

REJECT = "Send this output to the producer, and ask for a new run."
RUN_AGAIN = "Ask for a new run, made with the qa pack of your own release."

ADVICE = {
    # Files and figures
    "not_verified": "Check what you typed. Then ask for the bundle again, as a .zip, in case it was damaged.",
    "not_recomputed": REJECT,
    "unreadable": REJECT,
    "signature_not_checked": "Get the signer's key from the signer, and give it with --signers.",
    "timestamp_not_checked": "Get the authority's root certificate, and give it with --tsa-ca.",
    "old_methods": "Go by the lower grade, or ask for the run to be graded by today's release.",
    "not_regraded": RUN_AGAIN,
    "assessor": "",
    "together": "Go by the lower grade, or ask for a run that has none of these.",
    # The plan
    "other_plan": "Check the hash that you typed. Then ask for a run of the plan that was agreed.",
    "attested_another_plan": REJECT,
    "lock_edited": REJECT,
    "no_plan": "",
    "late_thresholds": "If these are thresholds that you agreed beforehand, allow it. If not, ask for yours.",
    "late_options": "Go by the lower grade.",
    "late_timestamp": "Unless you had the plan's hash before the run, ask for a new run of this plan.",
    "impossible_times": REJECT,
    "stopped_early": "If you named the seed, give --expect-plan. If not, name one and ask for a new run.",
    "seeded_sample": "If this is your own rerun, give --expect-plan. If not, ask for the whole run.",
    "unpinned_prior": "If you chose that bundle yourself, allow it. If not, ask for a plan that pins it.",
    "other_prior": "Check that you named the right bundle. If so, ask for grades against that one.",
    "prior_not_checked": "Ask for that bundle, and give it with --prior.",
    # Items and requests
    "items_dropped": REJECT,
    "other_items": REJECT,
    "targets_edited": REJECT,
    "other_input": "Check that your file is the one that was agreed. If so, ask for a run on it.",
    "answer_shown": "Read some with ts-show --full. If they give the answer away, ask for a new plan.",
    "repeated_questions": "Go by the lower grade, or ask for a run on more different questions.",
    "sample": "",
    "completeness_unchecked": "",
    # Replies and marks
    "other_marks": "Go by the lower grade, if one is given, and ask the producer to explain the marks.",
    "other_request": REJECT,
    "bad_trace": REJECT,
    "second_reply": REJECT,
    "traces_left_over": "Ask the producer what they are. They may be replies that were thrown away.",
    "not_derived": RUN_AGAIN,
    "other_qa": "",
    "replies_reused": "If you agreed the plan before the earlier run, allow it. If not, ask for a fresh run.",
    "replies_discarded": "Go by the lower grade, or ask for a new run.",
    "replies_edited": "Ask for a new run through a witness, or run the plan yourself.",
    "no_connection": REJECT,
    "retries": "",
    "missing_values": "",
    # Witnesses
    "no_witness_log": "Ask the witness's operator what it saw, and the producer for a bundle with the log.",
    "wrong_witness_log": "Check your file of witnesses. Then ask the witness's operator for the log's hash.",
    "not_in_witness_log": REJECT,
    "surplus_replies": "Go by the lower grade, or ask for a run that is made once and not interrupted.",
    "blanked_replies": "Go by the lower grade, or ask for a new run.",
    "undelivered_replies": "",
    "witness_not_checked": "Get the witness's key from its operator, and give it with --witnesses.",
    "not_witnessed": "",
    # The auditor's rerun
    "rerun_inconsistent": "Check that you asked the same system. If so, go by your own figure, and ask why.",
    "rerun_inconclusive": "Ask about more items, with a larger --sample in ts-freeze --from.",
    "not_rerun": "",
    # Models and containment
    "other_model": "Ask for a run in which only the agreed model answers.",
    "several_models": "If the product really is all of these, allow it. If not, ask for a run on one.",
    "model_renamed": "Check that this is the model that you were promised.",
    "uncontained": "",
    "as_intended": "",
    "failed_attempts": "",
}
