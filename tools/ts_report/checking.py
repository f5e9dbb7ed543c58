"""How a reader checks the bundle without trusting this page."""

import shlex

from ts_core import __version__
from ts_report.evidence import Evidence
from ts_report.markup import Content, facts, tag


def section(evidence: Evidence) -> Content:
    run = evidence.run
    if not run.seal:
        return [
            tag("p", "Seal the run first, so that there is something to check:"),
            tag("pre", command("ts-bundle", evidence)),
        ]
    expect = f" --expect {run.seal.sha256}"
    prior = " --prior PRIOR_BUNDLE" if run.scorecard and run.scorecard.prior_sha256 else ""
    ends = {name[-4:] for name in run.attestation_names()}
    trusted = " --signers ALLOWED_SIGNERS" * (".sig" in ends) + " --tsa-ca AUTHORITY.pem" * (".tsr" in ends)
    audited = " --expect-plan AGREED_PLAN_HASH" * bool(run.looks)
    audited += " --witnesses ALLOWED_WITNESSES" * (evidence.findings.level == "witnessed")
    return [
        tag(
            "p",
            "Anyone can edit a page like this one. The evidence is the bundle, which you can check offline. "
            f"The checkers are in Touchstone Tools {__version__} or later (the Python package "
            "touchstone-tools, under the "
            "Apache licence). Get your copy from the project itself, and not from whoever sent you the "
            "bundle.",
        ),
        tag("p", "This repeats every check behind this page:"),
        tag("pre", command("ts-audit", evidence), expect, prior, trusted, audited),
        tag(
            "p",
            "To install nothing, take ",
            tag("code", "tools/ts_verify/ts_verify.py"),
            " and the folder ",
            tag("code", "tools/ts_recompute"),
            " from the project's source. They need only Python 3.9, and check the files and the figures:",
        ),
        tag("pre", command("python3 -I ts_verify.py", evidence), expect, trusted),
        tag("pre", command("python3 -I ts_recompute", evidence), prior),
        trusted and tag("p", "Use keys and certificates that you already trust."),
        facts([("Bundle hash", tag("code", run.seal.sha256))]),
    ]


def command(program: str, evidence: Evidence) -> str:
    name = evidence.run.path.resolve().name
    return f"{program} {shlex.quote('./' + name if name.startswith('-') else name)}"
