"""The page as a whole, in reading order. To add a section, write its module and list it here."""

import base64
import hashlib
from pathlib import Path

from ts_core import __version__
from ts_figures.wording import count
from ts_report import (
    calibration,
    checking,
    classes,
    figures,
    gaps,
    grades,
    items,
    method,
    quantiles,
    spending,
    strata,
    summary,
    systems,
    trust,
)
from ts_report.evidence import Evidence
from ts_report.markup import Content, Html, join, label, note, some, tag


def render(evidence: Evidence) -> str:
    style, script = (
        Html((Path(__file__).parent / name).read_text("utf-8")) for name in ("page.css", "page.js")
    )
    name = label(evidence.run.lock.plan_name if evidence.run.lock else evidence.run.path.name, 200)
    contests = systems.contests(evidence)
    sections = [
        ("grades", "Grades", "Did it meet the thresholds?", grades.section(evidence)),
        ("systems", "Systems", "Which system is best?", systems.section(contests)),
        ("trust", "Trust", "How far can this be trusted?", trust.section(evidence)),
        ("method", "Method", "What was tested, and how?", method.section(evidence)),
        ("figures", "Figures", "What was measured?", figures.section(evidence)),
        ("groups", "Groups", "Where is it weak?", strata.section(evidence)),
        ("gaps", "Gaps", "Does it serve every group alike?", gaps.section(evidence)),
        ("quantiles", "Quantiles", "What is usual, and what is extreme?", quantiles.section(evidence)),
        ("classes", "Classes", "What does it mix up?", classes.section(evidence)),
        ("confidence", "Confidence", "Does it know when it is wrong?", calibration.section(evidence)),
        ("replicates", "Replicates", "Does it answer the same way twice?", figures.replicates(evidence)),
        ("items", "Items", "What did it get wrong?", items.section(evidence)),
        ("cost", "Cost", "What did it cost?", spending.section(evidence)),
        ("check", "Check", "How can I check this myself?", checking.section(evidence)),
    ]
    filled = [
        (anchor, word, title, body) for anchor, word, title, content in sections if (body := join(content))
    ]
    # A second guard behind the escaping: the browser runs only our script and fetches nothing.
    policy = f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'"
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
        tag("header", tag("p.kicker", "Evaluation report"), tag("h1", name), _identity(evidence)),
        tag(
            "main",
            summary.first_screen(evidence, contests),
            tag("nav.on-screen", (tag("a", word, href=f"#{anchor}") for anchor, word, *_ in filled)),
            (tag("section", tag("h2", title), body, id=anchor) for anchor, _, title, body in filled),
        ),
        tag(
            "footer",
            note(f"Made by ts-report {__version__}. This page is a view; the bundle is the evidence."),
        ),
        tag("script", script),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _identity(evidence: Evidence) -> Content:
    run = evidence.run
    names = [pack.system for pack in run.lock.packs] if run.lock else []
    names += [model for each in run.sources.sources for model in each.models] if run.sources else []
    tested = list(dict.fromkeys(filter(None, names)))
    sizes = {pack.items for pack in evidence.estimates.packs}
    said = [
        some(tested) if len(tested) < 3 else count(len(tested), "system"),
        count(min(sizes), "item") + " each" * (len(evidence.packs) > 1)
        if len(sizes) == 1 and min(sizes)
        else "",
        f"sealed {run.seal.sealed_utc[:16].replace('T', ' ')} UTC" if run.seal else "not sealed",
    ]
    return note(" · ".join(filter(None, said)))
