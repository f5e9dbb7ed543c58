"""What a pack lists decides which of its items are due, and whether a look is settled."""

from support import forgery
from support.chat import ChatEndpoint
from support.commands import read_rows, write_rows
from support.forgery import Forger, audit, card, codes, pack


def test_a_listing_that_is_not_the_pinned_datas_is_a_contradiction():
    rows = [{"id": f"q{n}", "text": f"Is {n} a number?", "target": "yes"} for n in range(60)]
    write_rows("data.jsonl", rows)
    entry = pack(params={"scorer": "choice", "choices": ["yes", "no"]})
    with ChatEndpoint(lambda request: "yes") as endpoint:
        honest = forgery.evaluate("run", endpoint, [entry], card("quiz", threshold=0.5), stop_early=True)
    assert codes(audit(honest)) == {"stopped_early"}
    due, later = (read_rows(honest / name)[0]["item_id"] for name in ("items.jsonl", "not-due.jsonl"))
    changes = {
        due: lambda line: line.update(cluster=due),
        later: lambda line: line["label"]["correct"].update(target="no"),
    }
    for item, change in changes.items():
        forger = Forger(honest)
        forger.claim_another_qa()
        for attempt in forger.run.glob("runs/quiz-0/[0-9]"):
            forger.edit_rows([item], change, attempt=attempt.name, file="expected.jsonl")
        assert codes(audit(forger.mend()), "contradiction") == {"other_items"}
