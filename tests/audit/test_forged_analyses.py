"""Edits to what a plan's analysis, its looks and its prior add to a run. Each forger mends the hashes."""

import hashlib
import json
import shutil

import pytest

from support import evidence, kept
from support.bundles import python39, reseal, sha256_of
from support.commands import ROOT, read_json, read_rows, ts, write, write_rows
from support.forging import RUN, changes, edit_json, edit_rows, numbers_in, rehash, replace_everywhere
from ts_recompute.check import recompute

ANALYSIS = {
    "classes": ["kind"],
    "auroc": [{"score": "rating", "outcome": "correct"}],
    "macro": [{"by": "language", "weights": {"en": 1, "yo": 3}}, "pack"],
    "quantile": [{"score": "rating", "q": 0.5}],
    "gap": [{"by": "language", "min_n": 5}],
    "judged": [{"judge": "correct", "human": "human", "labels": 12, "pack_id": "one"}],
}


def row(number):
    target, correct = "abc"[number % 3], number % 7 > 0
    return {
        "item_id": f"q{number:03}",
        "stratum": {"language": "yo" if number % 2 else "en"},
        "outcome": {"correct": correct},
        "score": {"rating": number % 4 + correct},
        "label": {"kind": {"target": target, "answer": target if correct else "abd"[number % 2 + 1]}},
    }


def pack(project, pack_id, size):
    rows = list(map(row, range(size)))
    listed = [{key: each[key] for key in ("item_id", "stratum")} for each in rows]
    outputs = {"0-0-1/items.jsonl": rows, "0-0-1/expected.jsonl": listed, "0-0-2/expected.jsonl": listed}
    manifest = {"outcomes": ["correct"], "scores": [{"name": "rating", "min": 0, "max": 4}]}
    manifest |= {"labels": ["kind"], "strata": [{"name": "language"}], "parts": True, "resumes": True}
    return evidence.add_pack(project, pack_id, manifest, outputs)


def card(threshold, **metrics):
    rules = [{"level": "A", "condition": "greater_equal_ci_lower", "threshold": threshold}]
    indicators = [{"id": name, "metric": metric, "assessment": rules} for name, metric in metrics.items()]
    return {"score_card_name": "c", "levels": ["A"], "indicators": indicators}


def finish(run):
    for stage in ("ts-estimate", "ts-grade"):
        ts(stage, run)


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """It passes at the third look, 120 of 480 items."""
    project = tmp_path_factory.mktemp("stopped")
    rules = card(0.71, main={"name": "correct"})
    evidence.run_to_the_end(
        run := evidence.freeze(project, [pack(project, "one", 480)], rules, stop_early=True)
    )
    finish(run)
    ts("ts-bundle", run)
    assert [look["settled"] for look in read_json(run / "looks.json")["looks"]] == [False, False, True]
    return run


@pytest.fixture(scope="module")
def analysed(tmp_path_factory, stopped):
    project = tmp_path_factory.mktemp("analysed")
    languages = {"stratum": {"language": "yo"}, "versus": {"language": "en"}}
    metrics = {source: {"source": source, "name": "correct", **languages} for source in ("gap", "ratio")}
    metrics["change"] = {"source": "paired_difference", "name": "correct"}
    metrics["f1"] = {"source": "paired_difference", "name": "macro_f1(kind)", "against": "two"}
    rules = card(0, **{name: metric | {"pack_id": "one"} for name, metric in metrics.items()})
    packs = [pack(project, "one", 30), pack(project, "two", 36)]
    evidence.run_to_the_end(
        run := evidence.freeze(project, packs, rules, analysis=ANALYSIS, prior=str(stopped))
    )
    ids = (row(number)["item_id"] for number in range(30))
    drawn = sorted(ids, key=lambda item: hashlib.sha256(f"0:labels:one:{item}".encode()).digest())[:11]
    labels = [{"pack_id": "one", "item_id": item, "human": "human", "value": item > "q007"} for item in drawn]
    inputs = {name: sha256_of(run / name) for name in ("plan.lock.json", "items.jsonl")}
    sheets = [{"name": "sheet.csv", "sha256": "0" * 64, "labels": labels}]
    write(run / "labels.json", json.dumps({"format": "ts-labels/1", "inputs": inputs, "sheets": sheets}))
    finish(run)
    return run


def problems(prior=None):
    return [f"{path}: {message}" for path, message, _ in recompute(str(RUN), prior and str(prior)).problems]


def edit_plan(change):
    """With its hash, wherever that stands."""
    before = sha256_of(RUN / "plan.lock.json")
    edit_json("plan.lock.json", change)
    replace_everywhere(before, sha256_of(RUN / "plan.lock.json"))


def move_the_threshold(to):
    edit_json("score_card.json", lambda rules: rules["indicators"][0]["assessment"][0].update(threshold=to))
    pin = {"sha256": sha256_of(RUN / "score_card.json"), "size": (RUN / "score_card.json").stat().st_size}
    edit_plan(lambda lock: lock["score_card"].update(pin))


def edit_lines(name, change):
    write_rows(RUN / name, change(read_rows(RUN / name)))


def hide_a_failure_among_the_items_not_due():
    failure = next(each for each in read_rows(RUN / "items.jsonl") if not each["outcome"]["correct"])
    edit_lines("items.jsonl", lambda rows: [each for each in rows if each != failure])
    edit_lines("not-due.jsonl", lambda rows: [*rows, {key: failure[key] for key in ("item_id", "pack_id")}])


def unlist_the_failures():
    for path in RUN.glob("runs/*/*/output/expected.jsonl"):
        write_rows(path, [each for each in read_rows(path) if int(each["item_id"][1:]) % 7])


def labels_of(document):
    return document["sheets"][0]["labels"]


def not_drawn():
    drawn = {label["item_id"] for label in labels_of(read_json(RUN / "labels.json"))}
    return max(
        {row(number)["item_id"] for number in range(30)} - drawn,
        key=lambda item: hashlib.sha256(f"0:labels:one:{item}".encode()).digest(),
    )


def answer_every_label_rightly(rows):
    return [
        each | {"label": {"kind": dict.fromkeys(["target", "answer"], each["label"]["kind"]["target"])}}
        for each in rows
    ]


def without(word):
    return lambda found: found.update(
        estimates=[each for each in found["estimates"] if word not in each["metric"]]
    )


OF_LOOKS = {
    "the run stopped before any look was settled": lambda: move_the_threshold(0.85),
    "the run is not graded at its first settled look": lambda: move_the_threshold(0.1),
    "runs/one-0: stopped before the look at 0.5": lambda: edit_json(
        "looks.json", lambda found: found["looks"][-1].update(share=0.5)
    ),
    "has a share of no look": lambda: replace_everywhere(r'("share": ?)0\.125', r"\g<1>0.13"),
    "retries errors, and follows no success": lambda: replace_everywhere(
        r'("retry_errors": ?)false', r"\1true"
    ),
    "looks.json: looks[2].m is 1, but": lambda: edit_json(
        "looks.json", lambda found: found["looks"][-1].update(m=1)
    ),
    "looks.json: is missing": lambda: (RUN / "looks.json").unlink(),
    "looks.json: is there, though the plan has no looks": lambda: edit_plan(
        lambda lock: lock.update(stop_early=False, sample=120)
    ),
    "one has 119 rows, but the run gives 120": hide_a_failure_among_the_items_not_due,
    "one has 120 rows, but the run gives 103": unlist_the_failures,
    "not-due.jsonl: does not list exactly": lambda: edit_lines("not-due.jsonl", lambda rows: rows[1:]),
    "not-due.jsonl: is missing": lambda: (RUN / "not-due.jsonl").unlink(),
    "estimates.json: m is 1, but": lambda: edit_json("estimates.json", lambda found: found.pop("m")),
    "not_due is 0, but": lambda: edit_json("estimates.json", lambda found: found["packs"][0].pop("not_due")),
    "estimates.json: caveats is": lambda: edit_json("estimates.json", lambda found: found["caveats"].pop(1)),
    "scorecard.json: stopped is [], but": lambda: edit_json(
        "scorecard.json", lambda found: found.pop("stopped")
    ),
}
OF_ANALYSES = {
    "item q000: label is": lambda: edit_rows(answer_every_label_rightly),
    "confusion: one kind: classes[0].other is": lambda: edit_rows(answer_every_label_rightly, in_runs=True),
    "confusion: two kind is called for": lambda: edit_json(
        "estimates.json", lambda found: found["confusion"].pop()
    ),
    "one f1(kind=a) is called for": lambda: edit_json("estimates.json", without("f1(kind=a)")),
    "all-packs macro(correct by pack) is called for": lambda: edit_json("estimates.json", without("by pack")),
    "macro(correct by language): point is": lambda: edit_plan(
        lambda lock: lock["analysis"]["macro"][0]["weights"].update(en=9)
    ),
    "p50(rating) is repeated, or is not called for": lambda: edit_plan(
        lambda lock: lock["analysis"].pop("quantile")
    ),
    "corrected(correct): point is": lambda: edit_json(
        "labels.json", lambda found: [label.update(value=True) for label in labels_of(found)]
    ),
    "corrected(correct): missing is 1, but from the rows it is 12": lambda: (RUN / "labels.json").unlink(),
    "was not drawn, or is labelled twice": lambda: edit_json(
        "labels.json", lambda found: labels_of(found)[0].update(item_id=not_drawn())
    ),
    "is labelled twice": lambda: edit_json(
        "labels.json", lambda found: labels_of(found).append(labels_of(found)[0])
    ),
    "labels.json: inputs": lambda: edit_json("labels.json", lambda found: found["inputs"].pop("items.jsonl")),
    "only a plan can ask for people's labels": lambda: edit_json(
        "estimates.json",
        lambda found: found.update(options={"judged": [ANALYSIS["judged"][0] | {"pack_id": "two"}]}),
    ),
    "but from the plan it is": lambda: edit_plan(lambda lock: lock.update(prior_sha256="0" * 64)),
}


@pytest.mark.parametrize("said", OF_LOOKS)
def test_a_run_cannot_stop_where_it_likes(stopped, said):
    shutil.copytree(stopped, RUN)
    OF_LOOKS[said]()
    rehash()
    assert said in "\n".join(problems())


@pytest.mark.parametrize("said", OF_ANALYSES)
def test_what_an_analysis_rests_on_cannot_be_edited(analysed, stopped, said):
    shutil.copytree(analysed, RUN)
    OF_ANALYSES[said]()
    rehash()
    assert said in "\n".join(problems(stopped))


def test_both_honest_runs_pass_under_python_39_with_the_prior_in_a_tar(analysed, stopped):
    archive = shutil.make_archive("prior", "gztar", stopped.parent, stopped.name)
    said = ts(python39(), "-I", "-B", ROOT / "tools/ts_recompute", analysed, "--prior", archive).stdout
    assert "4 grade(s)" in said and "grades/looks.py: looks" in said


def test_a_sample_is_the_one_that_its_seed_draws():
    run = evidence.freeze(".", [pack(".", "one", 40)])
    edit_plan(lambda lock: lock.update(sample=10))
    evidence.run_to_the_end(run)
    ts("ts-estimate", run)
    assert not problems()
    kept, other = read_rows(RUN / "items.jsonl")[0]["item_id"], read_rows(RUN / "not-due.jsonl")[0]["item_id"]
    edit_lines(
        "items.jsonl", lambda rows: [row(int(other[1:])) | {"pack_id": "one", "replicate": 0}, *rows[1:]]
    )
    assert f'item {kept}: item_id is "{other}"' in problems()[0]


def test_changing_any_number_of_a_look_fails(stopped):
    shutil.copytree(stopped, RUN)
    assert not problems()
    tried = 0
    for key in changes(RUN / "looks.json"):
        rehash()
        assert problems(), key
        tried += 1
    assert tried > 20


def test_every_number_of_every_figure_is_compared(analysed, stopped):
    shutil.copytree(analysed, RUN)
    assert not problems(stopped)
    document = read_json(RUN / "estimates.json")
    numbers = list(numbers_in(document))
    for holder, key in numbers:
        holder[key] += 1e-6
    write(RUN / "estimates.json", json.dumps(document))
    rehash()
    assert len(problems(stopped)) == len(numbers) > 1000


OF_SIZES = {
    "n_low": lambda sizes: sizes.update(n_low=2 * sizes["n_low"]),
    "n_high": lambda sizes: sizes.update(n_high=2 * sizes["n_high"]),
    "least[0]": lambda sizes: sizes.update(least=[2 * sizes["least"][0], sizes["least"][1]]),
    "least[1]": lambda sizes: sizes.update(least=[sizes["least"][0], 2 * sizes["least"][1]]),
    "least": lambda sizes: sizes.pop("least"),
}


@pytest.mark.parametrize("key", OF_SIZES)
def test_a_sample_size_cannot_be_forged_and_sealed_again(key):
    """`least` moves no limit in the file, yet decides a later grade that takes this run as its prior."""
    places = {"correct": None, "f1(correct=plant)": "items", "corrected(plain)": "judge"}

    def forge(document):
        for each in document["estimates"]:
            if each["metric"] in places and not each["stratum"]:
                part = places[each["metric"]]
                OF_SIZES[key](each["parameters"][part] if part else each["parameters"])

    kept.copy(kept.WORDS, RUN)
    edit_json("estimates.json", forge)
    pin = {"estimates.json": sha256_of(RUN / "estimates.json")}
    edit_json("scorecard.json", lambda grades: grades["inputs"].update(pin))
    reseal(RUN)
    ts("ts-verify", RUN)
    assert {problem.partition(" is ")[0] for problem in problems()} == {
        f"estimates.json: words {metric}: " + ".".join(filter(None, ["parameters", part, key]))
        for metric, part in places.items()
    }
