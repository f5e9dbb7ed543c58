"""Did the replies in the bundle, and no others, pass through the witnesses that the plan names?"""

from collections.abc import Generator

from ts_core.problems import Refusal
from ts_figures.wording import count
from ts_findings.best_rows import best_rows
from ts_findings.evidence import Evidence
from ts_findings.finding import Found, RowKey, Suspicion, contradiction, doubt, note
from ts_findings.matching import Matched, Traffic
from ts_format import witness
from ts_format.records.findings import Finding
from ts_format.witness_log import LogReader
from ts_verify import ts_verify


def witnessed(evidence: Evidence) -> Found:
    lock, traffic = evidence.run.lock, evidence.traffic
    if not lock or not traffic:
        if evidence.options.witnesses:
            yield note("not_witnessed", "The plan names no witness.")
        return
    sound: set[str] = set()
    seen: set[str] = set()
    for url, systems in lock.witnesses().items():
        packs = [pack.id for pack in lock.packs if set(pack.systems.values()) & set(systems)]
        if (yield from _check_log(evidence, url, packs, traffic, seen)):
            sound.update(systems)
    for pack in (pack for pack in lock.packs if evidence.level(pack.id) == "replies"):
        lacking = sorted({name for name in pack.systems.values() if not lock.systems[name].witness})
        if lacking or pack.id in traffic.reusing:
            cause = f"its system {lacking[0]} has no witness" if lacking else "it reused replies"
            if evidence.options.witnesses:
                yield note("not_witnessed", f"The pack {pack.id} is not witnessed, since {cause}.")
        elif sound.issuperset(pack.systems.values()):
            evidence.levels[pack.id] = "witnessed"


def _check_log(
    evidence: Evidence, url: str, packs: list[str], traffic: Traffic, seen: set[str]
) -> Generator[Finding | Suspicion, None, bool]:
    """Returns whether a witness whom the auditor trusts has confirmed every exchange."""
    run, name = evidence.run, witness.log_name(url)
    if not run.exists(name):
        yield doubt("no_witness_log", f"The plan names the witness {url}, and the bundle has no log of it.")
        return False
    try:
        signer = _signer(evidence, name)
        with run.open(name) as file:
            log = LogReader(file, name)
            if not (fault := _other_log(evidence, log, traffic.urls[url], seen)):
                matched = traffic.claims[url].match(log.replies())
                fault = None if log.closed else "is cut short: it was never closed"
    except ts_verify.Failed as failed:
        fault = f"has a bad signature: {failed.args[2]}"
    except Refusal as refusal:
        fault = f"is damaged: {refusal}"
    if fault:
        yield contradiction("wrong_witness_log", f"The log of the witness {url} {fault}.", name)
        return False
    if matched.unlogged:
        pack, replicate, item = matched.unlogged[0]
        share = f"{len(matched.unlogged):,} of the {matched.exchanges:,} replies in the traces"
        example = f"one is for item {item[:100]} of {pack}, replicate {replicate}"
        yield contradiction("not_in_witness_log", f"{share} did not come through {url}; {example}.", name)
        return False
    if signer:
        saw = f"{count(log.requests, 'request')} to {log.opened.upstream}"
        evidence.established.append(
            f"The witness {signer} saw {saw}, in a log whose SHA-256 is {run.sha256(name)}."
        )
    else:
        yield note(
            "witness_not_checked", f"The log of the witness {url} was matched, but not its signature.", name
        )
    yield from _left_over(evidence, matched, packs, traffic.claims[url].respelt, name)
    if blanked := traffic.claims[url].blanked:
        what = f"For {count(len(blanked), 'row')} a secret was blanked in the reply, so no log can confirm it"
        yield Suspicion("blanked_replies", f"{what}. Counting those as missing", name, blanked)
    return bool(signer)


def _signer(evidence: Evidence, name: str) -> str | None:
    """None if the auditor named no witnesses to trust."""
    run, signature = evidence.run, f"{name}.sig"
    if not (attestation := run.attestation(signature)):
        raise ts_verify.Failed("bad signature", signature, "it is missing")
    if not (trusted := evidence.options.witnesses):
        return None
    message, when = witness.signed_message(run.sha256(name)), evidence.timestamps.get("bundle")
    return ts_verify.check_signature(attestation, message, witness.NAMESPACE, trusted, when)


def _other_log(evidence: Evidence, log: LogReader, urls: set[str], seen: set[str]) -> str | None:
    opened = log.opened
    if opened.plan_sha256 != evidence.run.plan_sha256:
        return f"is for another plan, {opened.plan_sha256}"
    if not all(witness.covers(opened.upstream, url) for url in urls):
        return f"is for another upstream, {opened.upstream[:200]}"
    if opened.id in seen:
        return "is a copy of another witness's"
    seen.add(opened.id)
    return None


def _left_over(
    evidence: Evidence, matched: Matched, packs: list[str], respelt: set[RowKey], name: str
) -> Found:
    if matched.undelivered:
        gone = "the run had stopped waiting when the reply came, so the witness did not hand it over"
        yield note("undelivered_replies", f"For {count(matched.undelivered, 'request')} {gone}.", name)
    assert evidence.run.environment
    derived = [pack for pack in packs if pack in evidence.derived]
    unseen = [pack.cost for pack in evidence.run.environment.packs if pack.pack_id in {*packs} - {*derived}]
    of_unseen = sum(cost.get("requests", 0) + cost.get("judge_requests", 0) for cost in unseen)
    unmatched = max(0, matched.unmatched - (0 if respelt else int(of_unseen)))
    # After --retry-errors an earlier look may be the one that is graded, and no reply beyond it counts.
    not_due = {(pack, item.item_id) for pack in derived for item in evidence.run.not_due.get(pack, ())}
    surplus = {row: n for row, n in matched.surplus.items() if (row[0], row[2]) not in not_due}
    if not derived or not (spare := unmatched + sum(surplus.values())):
        return
    marked = {*surplus, *(respelt if unmatched else ())}
    if unmatched:
        marked |= best_rows(evidence.run, derived, unmatched, besides=marked)
    yield Suspicion(
        "surplus_replies",
        f"The witness handed over {count(spare, 'response')} that no row uses: lost in an interruption,"
        f" replaced by --retry-errors, or thrown away. Counting as missing the {count(len(marked), 'row')}"
        " that may have gained by it",
        name,
        marked,
    )
