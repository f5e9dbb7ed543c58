import json
import re
from pathlib import Path

import pytest

from support import forgery, kept, looks
from support.chat import ChatEndpoint
from support.commands import program, read_json, ts, write, write_rows
from support.qa import many, system

PHONE = {"width": 360, "height": 640}
RIGHT = {"big": 57, "near": 56, "small": 30, "tiny": 6}
"""Of 60 items."""


def text(page, selector):
    return " ".join(page.locator(selector).first.inner_text().split())


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")


@pytest.fixture(scope="module")
def four_models(tmp_path_factory):
    """The card was not part of the plan, which is a doubt."""

    def respond(request):
        number = int(request.prompt.split()[-1])
        return ("even", "odd")[(number + (number >= RIGHT[request.body["model"]])) % 2]

    with pytest.MonkeyPatch.context() as patch, ChatEndpoint(respond) as endpoint:
        patch.chdir(tmp_path_factory.mktemp("four"))
        data = [
            {"id": n, "text": n, "target": ("even", "odd")[n % 2], "half": f"half {n // 30}"}
            for n in range(60)
        ]
        write_rows("data.jsonl", data)
        prices = {name: {"price": {"input": right, "output": 1}} for name, right in RIGHT.items()}
        systems = {name: system(endpoint, model=name) | prices[name] for name in RIGHT}
        params = {"prompt": "Is it even or odd? {text}", "scorer": "choice", "strata_columns": ["half"]}
        packs = [forgery.pack(name, params=params, bot=name, strata=["half"]) for name in RIGHT]
        analysis = {"classes": ["correct"], "gap": ["half"], "quantile": [{"score": "latency_s", "q": 0.5}]}
        run = forgery.freeze("run", systems, packs, analysis=analysis)
        ts("ts-run", run, "--uncontained")
        indicators = {f"Accuracy of {name}": looks.at_least(0.85, pack_id=name) for name in RIGHT}
        card = [{"id": f"i{n}", "name": name, **each} for n, (name, each) in enumerate(indicators.items())]
        write(
            "card.json", json.dumps({"score_card_name": "c", "levels": ["pass", "fail"], "indicators": card})
        )
        return Path(forgery.finish(run, "-s", "card.json")).resolve()


def test_a_phones_first_screen_has_what_failed_the_doubt_and_the_level_of_evidence(show, four_models):
    page = show(four_models)
    page.set_viewport_size(PHONE)
    assert text(page, "#summary h2") == "2 of 4 grades failed, and the evidence is in doubt"
    assert "Accuracy of small: 50.0%. It missed the pass threshold of 85%." in text(page, "#summary .failed")
    said = text(page, "#summary")
    assert "Accuracy of near: 93.3%, but could be" in said and "chosen after the freeze" in said
    box = page.locator("#summary .evidence", has_text="Level 3 of 4: replies").bounding_box()
    assert box["y"] + box["height"] <= PHONE["height"]
    assert page.locator(".badge").all_inner_texts() == [
        "Failed",
        "Failed",
        "Unsettled: pass to fail",
        "pass, in doubt",
    ]


def test_several_systems_get_a_leaderboard_every_pair_and_their_costs(show, four_models):
    page = show(four_models)
    assert "No clear winner. big leads on “correct” at 95.0%, but near could" in text(page, "#summary")
    board, costs, pairs, leaders = (page.locator("#systems table").nth(at) for at in range(4))
    assert board.locator("[data-label=Rank]").all_inner_texts() == ["1 to 2", "1 to 2", "3", "4"]
    places = [float(each.get_attribute("cx")[:-1]) for each in board.locator("circle").all()]
    assert (places[0] - places[2]) / (places[2] - places[3]) == pytest.approx(27 / 24, abs=0.01)
    assert costs.locator("td:first-child").all_inner_texts() == ["1tiny", "2small", "3near", "4big"]
    assert pairs.locator(".verdict").all_inner_texts() == ["too close to call", *["better"] * 5]
    assert "+1.7%" in leaders.inner_text() and "1 / 0" in leaders.inner_text()


def test_the_method_the_weakest_group_and_each_kind_of_figure_are_shown(show, four_models):
    page = show(four_models)
    unfold(page)
    method = text(page, "#method")
    plan_hash = (four_models / "PLAN.sha256").read_text().split()[0]
    for part in ("Is it even or odd? {text}", "Check “correct” choice", "mock-1 (60)", plan_hash):
        assert part in method
    assert "half 1 weakest 90.0%" in text(page, "#groups table").replace("1weakest", "1 weakest")
    assert "The largest gap is 10.0%" in text(page, "#gaps")
    assert page.locator("#quantiles circle").count() == 4
    assert page.locator(".confusion").first.locator("tbody td").all_inner_texts() == ["29", "1", "2", "28"]


def test_paper_gets_every_table_even_without_scripts_and_says_what_it_lacks(browser, four_models):
    ts("ts-report", four_models, "-o", "report.html")
    for scripts in (True, False):
        page = browser.new_page(java_script_enabled=scripts)
        page.goto(Path("report.html").resolve().as_uri())
        tables = page.locator("#groups table").count()
        assert page.locator("#groups table:visible").count() < tables
        page.pdf(path="report.pdf")
        page.close()
        printed = " ".join(ts(program("pdftotext"), "report.pdf", "-").stdout.split())
        assert (
            printed.partition("Where is it weak?")[2].partition("Does it serve")[0].count("By half") == tables
        )
        assert ("Showing 20 of the" in printed) == scripts and "only opened ones in full" in printed


@pytest.mark.parametrize("run", ["bundle", "four_models"])
def test_nothing_overflows_on_a_phone_or_on_paper(show, run, request):
    page = show(request.getfixturevalue(run))
    unfold(page)
    for media, width in (("screen", 320), ("screen", 740), ("screen", 870), ("print", 680)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_fifty_systems_each_have_a_row_and_fit_a_phone(show):
    rows = (
        {"item_id": str(n), "pack_id": f"model-{m}", "outcome": {"correct": n < 2 * m}}
        for m in range(50)
        for n in range(100)
    )
    write_rows("run/items.jsonl", rows)
    ts("ts-estimate", "run")
    page = show("run")
    page.set_viewport_size(PHONE)
    names = page.locator("#systems table").first.locator("td:first-child").all_inner_texts()
    assert [name.removesuffix("may be highest") for name in names] == [
        f"model-{m}" for m in range(49, -1, -1)
    ]
    assert page.locator("#systems td:has-text('against')").count() == 1225
    assert page.locator("tr:visible").count() < 100
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_point_is_drawn_where_its_value_lies_between_the_thresholds(show, bundle):
    plot = show(bundle).locator("#grades svg").last
    fair, good = (float(line.get_attribute("x1")[:-1]) for line in plot.locator("line.threshold").all())
    point = float(plot.locator("circle").get_attribute("cx")[:-1])
    assert abs(0.5 + 0.2 * (point - fair) / (good - fair) - 54 / 59) < 0.005


def test_markup_from_a_pack_or_a_model_is_shown_as_text(show, bundle, markup):
    page = show(bundle)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.locator("h1").inner_text() == markup
    page.get_by_label("topic").select_option(f"={markup}")
    first = page.locator(".row:visible").first
    first.locator("summary").first.click()
    assert first.locator("code").inner_text().startswith(markup)
    assert markup in first.locator(".quote").all_inner_texts()
    assert "ran uncontained" in text(page, "#trust") and "60 items × 2 replicates" in text(page, "#method")


def test_the_commands_on_the_page_check_the_bundle(show, bundle):
    commands = show(bundle).locator("#check pre").all_inner_texts()
    assert len(commands) == 3 and read_json(bundle / "MANIFEST.json")["sha256"] in commands[0]
    for command in commands:
        ts("sh", "-c", re.sub(r"python3 -I ts_(\w+)(?:\.py)?", r"ts-\1", command), cwd=bundle.parent)


def test_estimates_alone_are_enough_and_scores_keep_their_units(show):
    write_rows(
        "run/items.jsonl", ({"item_id": f"i{n}", "score": {"latency": 1.021 + n - 1}} for n in range(3))
    )
    ts("ts-estimate", "run")
    said = text(show("run"), "#summary")
    assert "not graded" in said and "Draft" in said and "latency: 1.02 " in said


def test_a_run_that_stopped_early_says_so_and_draws_each_look(show):
    write_rows("data.jsonl", many(480))
    with ChatEndpoint(lambda request: "yes") as endpoint:
        card = forgery.card("quiz", threshold=0.8, condition="greater_equal_ci_lower")
        page = show(
            forgery.evaluate("run", endpoint, [forgery.pack()], card, ["--uncontained"], stop_early=True)
        )
    assert "stopped at 60 of 480 items" in text(page, "#summary")
    assert page.locator(".grade [data-label=Grade]").all_inner_texts() == ["pass to fail", "pass"]
    assert page.locator(".grade .fold circle").count() == 2


def test_a_bundle_of_the_first_release_shows_its_method_and_its_items(show):
    page = show(kept.QA)
    assert "What is the capital of {" in text(page, "#method")
    assert "answered Zurich, expected Bern" in " ".join(
        page.locator(".row.failed .answer").all_text_contents()
    )
