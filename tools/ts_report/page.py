"""The page as a whole, in reading order."""

import base64
import hashlib
import shlex
from pathlib import Path

from ts_core import __version__
from ts_format import layout
from ts_report import comparisons, failures, figures, grades, overview, trust
from ts_report.evidence import Evidence
from ts_report.markup import Content, Html, join, note, tag


def render(evidence: Evidence) -> str:
    style, script = (
        Html((Path(__file__).parent / name).read_text("utf-8")) for name in ("page.css", "filter.js")
    )
    name = evidence.lock.plan_name if evidence.lock else evidence.run.path.name
    sections = {
        "What was evaluated": overview.evaluated(evidence),
        "Grades": grades.in_words(evidence),
        "How far to trust this": trust.findings(evidence),
        "Figures against thresholds": grades.plotted(evidence),
        "All figures": figures.overall(evidence),
        "Strata": figures.strata(evidence),
        "Calibration": figures.calibration(evidence),
        "Replicates": figures.replicates(evidence),
        "Comparisons": comparisons.between_packs(evidence),
        "Cost": overview.cost(evidence),
        "Hosts contacted": overview.hosts(evidence),
        "Failing items": failures.listed(evidence),
        "Check it yourself": checking(evidence),
    }
    # A second guard behind the escaping: the browser runs only our script and fetches nothing.
    policy = f"default-src 'none'; style-src '{digest(style)}'; script-src '{digest(script)}'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        Html('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", f"{name}: evaluation report"),
        tag("style", style),
    )
    body = tag(
        "body",
        tag("header", tag("p.kicker", "Evaluation report"), tag("h1", name), identity(evidence)),
        tag("main", (section(title, content) for title, content in sections.items())),
        tag(
            "footer",
            note(f"Made by ts-report {__version__}. This page is a view; the bundle is the evidence."),
        ),
        tag("script", script),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def section(title: str, content: Content) -> Content:
    body = join(content)
    return body and tag("section", tag("h2", title), body)


def digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def identity(evidence: Evidence) -> Content:
    if not (seal := evidence.seal):
        return note("Draft: this run is not sealed.")
    when = seal.sealed_utc.replace("T", " ").replace("Z", " UTC")
    return note(f"Sealed {when}. Bundle hash ", tag("code", seal.sha256))


def checking(evidence: Evidence) -> Content:
    if not evidence.seal:
        return [
            tag("p", "Seal the run first, so that there is something to check:"),
            tag("pre", command("ts-bundle", evidence)),
        ]
    verify = f"{command('python3 ts_verify.py', evidence)} --expect {evidence.seal.sha256}"
    recompute = command("python3 -I ts_recompute", evidence)
    if evidence.scorecard and evidence.scorecard.prior_sha256:
        recompute += " --prior PRIOR_BUNDLE"
    beside = f"{evidence.run.path.resolve()}.manifest"
    inside = f"{layout.ATTESTATIONS}/{layout.LOCK}"
    options = ""
    if Path(f"{beside}.sig").exists() or evidence.run.exists(f"{inside}.sig"):
        options += " --signers ALLOWED_SIGNERS"
    if any(Path(name).exists() for name in (f"{beside}.sig.tsr", f"{beside}.tsr")) or evidence.run.exists(
        f"{inside}.tsr"
    ):
        options += " --tsa-ca AUTHORITY.pem"
    return [
        tag("p", "These tools need only Python 3.9, and no network."),
        tag("p", "Are these the files that were sealed?"),
        tag("pre", verify),
        tag("p", "Do the figures and grades follow from the rows?"),
        tag("pre", recompute),
        options
        and [
            tag("p", "Who attested it, and when? Use keys and certificates that you already trust."),
            tag("pre", command("python3 ts_verify.py", evidence) + options),
        ],
    ]


def command(program: str, evidence: Evidence) -> str:
    name = evidence.run.path.resolve().name
    return f"{program} {shlex.quote('./' + name if name.startswith('-') else name)}"
