import re
from pathlib import Path

from support.commands import read_json, ts, write, write_rows


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def text(page, title):
    return " ".join(section(page, title).inner_text().split())


def estimated(rows):
    write_rows("run/items.jsonl", rows)
    ts("ts-estimate", "run")
    return "run"


def test_it_opens_with_what_was_evaluated_the_grades_and_the_trust(show, bundle):
    page = show(bundle)
    assert page.locator("h2").all_inner_texts() == [
        "What was evaluated",
        "Grades",
        "How far to trust this",
        "Figures against thresholds",
        "All figures",
        "Strata",
        "Calibration",
        "Replicates",
        "Comparisons",
        "Cost",
        "Hosts contacted",
        "Failing items",
        "Check it yourself",
    ]
    assert "60 items × 2 replicates" in text(page, "What was evaluated")
    assert section(page, "Grades").locator(".badge").all_inner_texts() == ["fair to poor", "good"]
    trust = text(page, "How far to trust this")
    for finding in (
        "was not contained",
        "Thresholds were fixed",
        "lacks up to 2 of 120 rows",
        "is unchecked",
    ):
        assert finding in trust
    assert "correct better +40.7%" in text(page, "Comparisons")
    assert "after tokens 1,180" in text(page, "Cost")
    assert section(page, "Calibration").locator("circle").count() == 10


def test_a_point_is_drawn_where_its_value_lies_between_the_thresholds(show, bundle):
    plot = section(show(bundle), "Figures against thresholds").locator("svg").last
    fair, good = (float(line.get_attribute("x1")[:-1]) for line in plot.locator("line.threshold").all())
    point = float(plot.locator("circle").get_attribute("cx")[:-1])
    assert abs(0.5 + 0.2 * (point - fair) / (good - fair) - 54 / 59) < 0.005


def test_markup_from_a_pack_or_a_model_is_shown_as_text(show, bundle, markup):
    page = show(bundle)
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 1
    assert page.locator("h1").inner_text() == markup
    first = page.locator("#failures details").first
    first.locator("summary").click()
    assert first.locator("code").inner_text().startswith(markup)
    assert markup in first.locator("dd").all_inner_texts()


def test_the_filter_narrows_the_failing_items(show, bundle):
    page = show(bundle)
    # An outcome for which false is good does not make a row fail.
    assert page.locator("#shown").inner_text() == "72 rows"
    page.locator("#filter").fill("AFTER error:")
    assert page.locator("#failures details:visible").count() == 2
    assert page.locator("#shown").inner_text() == "2 of 72 rows"


def test_nothing_overflows_on_a_phone_or_on_paper(show, bundle):
    page = show(bundle)
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    for media, width in (("screen", 360), ("print", 672)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not page.locator("#filter").is_visible()
    assert page.locator("#failures").evaluate("list => list.scrollHeight <= list.clientHeight")


def test_the_commands_on_the_page_check_the_bundle(show, bundle):
    commands = section(show(bundle), "Check it yourself").locator("pre").all_inner_texts()
    assert read_json(bundle / "MANIFEST.json")["sha256"] in commands[0]
    for command in commands:
        ts("sh", "-c", re.sub(r"python3 (?:-I )?ts_(\w+)(?:\.py)?", r"ts-\1", command), cwd=bundle.parent)


def test_estimates_alone_are_enough_and_scores_keep_their_units(show):
    page = show(estimated({"item_id": f"i{n}", "score": {"latency": 1.021 + n - 1}} for n in range(3)))
    assert "latency 1.02 " in text(page, "All figures")
    assert "102" not in text(page, "All figures")
    assert "have not been graded" in text(page, "Grades")
    assert "Nothing was frozen in advance" in text(page, "How far to trust this")


def test_the_failing_items_are_capped_for_each_pack(show):
    rows = [{"item_id": f"{p}{n}", "pack_id": p, "outcome": {"ok": None}} for p in "ab" for n in range(9000)]
    ids = show(estimated(rows)).locator("#failures code").all_inner_texts()
    assert ids == [f"{pack}{n}" for pack in "ab" for n in range(100)]


def test_a_trace_outside_the_run_is_never_read(show):
    secret = write("secret.txt", "top secret").resolve()
    references = ["../secret.txt", str(secret), "link"]
    run = estimated({"item_id": name, "outcome": {"ok": None}, "trace_ref": name} for name in references)
    Path(run, "link").symlink_to(secret)
    content = show(run).content()
    assert "top secret" not in content
    assert content.count("is not in this directory") == 3
