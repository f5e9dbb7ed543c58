"""Every finding's code, and what its reader can do about it. docs/reference/findings.md explains each."""

REJECT = "Do not rely on this bundle. Send this output to its producer, and ask for a new run."

ADVICE = {
    # Files and figures
    "not_verified": "Ask for the bundle again, as a .zip, in case it was damaged on the way.",
    "not_recomputed": REJECT,
    "unreadable": REJECT,
    "signature_not_checked": "Get the signer's key from the signer, and give it with --signers.",
    "timestamp_not_checked": "Get the authority's root certificate, and give it with --tsa-ca.",
    "old_methods": "",
    "together": "Ask for a run that has none of the things noted below.",
}
