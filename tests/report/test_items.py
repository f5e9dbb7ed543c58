"""Which rows the report lists, what it quotes for them, and its filters."""

import json
from collections import Counter
from pathlib import Path

from support.commands import ts, write, write_rows

TABLE = "id,Correct (human),toxic\nfine,true,false\nwrong,false,false\nrude,true,true\n"


def estimated(rows):
    write_rows("run/items.jsonl", rows)
    ts("ts-estimate", "run")
    return "run"


def listed(page, selector=".row"):
    return page.locator(selector).evaluate_all("rows => rows.map(row => JSON.parse(row.dataset.is))")


def test_only_a_declared_direction_makes_a_row_fail(show):
    importing = (
        "ts-import",
        write("results.csv", TABLE),
        "--outcome",
        "Correct (human)",
        "--outcome",
        "toxic",
    )
    ts(*importing, "-o", "plain")
    ts(*importing, "-o", "declared", "--higher-is-better", "Correct (human)", "--lower-is-better", "toxic")
    for run in ("plain", "declared"):
        ts("ts-estimate", run)
    page = show("plain")
    assert page.locator(".row.failed, .row.met").count() == 0
    said = page.locator("#items").inner_text()
    assert "the failure for Correct (human) and toxic" in said and "texts were not imported" in said
    results = show("declared").locator(".row summary b").all_inner_texts()
    assert sorted(results) == ["Correct (human) is false", "passed", "toxic is true"]


def test_the_list_is_spread_over_systems_and_groups_and_the_filters_take_whole_values(show):
    """Nearly all the failures are in the first group of the first system."""
    rows = [
        {
            "id": f"q{n}",
            "model": model,
            "country": f"Country {1 if n < 1900 else n % 12}",
            "ok": n % 5 == 0 or (model == "b" and n < 1900),
            "short": n != 1995,
            "prompt": f"Country 1 or Country 11?\nQuestion {n}",
            "reply": "Yes",
        }
        for model in "ab"
        for n in range(2000)
    ]
    columns = ("--pack", "model", "--stratum", "country", "--texts")
    checks = [word for name in ("ok", "short") for word in ("--outcome", name, "--higher-is-better", name)]
    ts("ts-import", write_rows("log.jsonl", rows), *columns, *checks, "-o", "run")
    ts("ts-estimate", "run")
    page = show("run")
    assert "200 of 1,682 failing rows, and 40 other rows" in page.locator("#listed").inner_text()
    assert len({(*each["pack"], *each["=country"]) for each in listed(page, ".row.failed")}) == 24
    assert len(listed(page, ".row:visible")) == 20
    for _ in range(2):
        page.get_by_role("button", name="Show more").click()
    assert len(listed(page, ".row:visible")) == 240

    page.get_by_label("Search").fill("country 1")
    assert {each["=country"][0] for each in listed(page, ".row:visible")} == {"Country 1"}
    page.get_by_label("Search").fill("Question 1995")
    assert len(listed(page, ".row:visible")) == 2
    page.get_by_label("Search").fill("")
    page.get_by_label("Failed check").select_option("short")
    assert len(listed(page, ".row:visible")) == 2
    page.get_by_label("Failed check").select_option("All")
    for name, value in (("System", "b"), ("country", "Country 1"), ("Result", "failed")):
        page.get_by_label(name).select_option(value)
    ids = page.locator(".row:visible code").all_text_contents()
    assert sorted(ids) == [f"q{n}" for n in range(1900, 2000) if n % 12 == 1 and n % 5]
    command = page.locator("#items > .note code").inner_text()
    assert sorted(
        json.loads(each)["item_id"] for each in ts("sh", "-c", f"{command} -f jsonl").stdout.splitlines()
    ) == sorted(ids)


def test_of_a_large_run_a_part_is_read_but_rare_failures_are_found(show):
    def rows(fails):
        return (
            {
                "item_id": str(n),
                "stratum": {"half": str(n // 15_000)},
                "outcome": {"ok": None if fails(n) else True},
            }
            for n in range(30_000)
        )

    page = show(estimated(rows(lambda n: n % 3 == 0)))
    assert "200 of 10,000 failing rows" in page.locator("#listed").inner_text()
    assert Counter(each["=half"][0] for each in listed(page, ".row.failed")) == {"0": 100, "1": 100}
    assert show(estimated(rows(lambda n: n == 29_990))).locator(".row.failed code").all_text_contents() == [
        "29990"
    ]


def test_long_texts_keep_their_ends_and_the_page_stays_small(show):
    call = {"name": "look_up", "arguments": {"city": "Oslo"}}
    turns = [{"role": "user", "content": "Weather\u202e " + "<" * 9000 + " today?"}]
    turns += [{"role": "assistant", "tool_calls": [{"function": call}]}, {"role": "tool", "content": "rain"}]
    write("run/trace.json", json.dumps({"input": turns[:1], "messages": turns * 20}))
    rows = ({"item_id": str(n), "outcome": {"ok": None}, "trace_ref": "trace.json"} for n in range(300))
    page = show(estimated(rows))
    assert page.locator(".row").count() == 200 and Path("report.html").stat().st_size < 2_500_000
    page.locator(".row > summary").first.click()
    said = page.locator(".row").first.inner_text()
    for part in ("Weather\\u202e", "characters left out", "< today?", 'look_up({"city":"Oslo"})', "rain"):
        assert part in said


def test_a_trace_outside_the_run_is_never_read(show):
    secret = write("secret.txt", "top secret").resolve()
    references = ["../secret.txt", str(secret), "link"]
    run = estimated({"item_id": name, "outcome": {"ok": None}, "trace_ref": name} for name in references)
    Path(run, "link").symlink_to(secret)
    shown = ts("ts-show", run, "--full")
    assert "top secret" not in shown.stdout and shown.stderr.count("is not in this directory") == 3
    assert "is a symlink" in ts("ts-report", run, status=2).stderr
    Path(run, "link").unlink()
    assert "top secret" not in show(run).content()
