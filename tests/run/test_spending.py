"""requests_per_minute and --budget."""

import itertools
import json
import random
import socketserver
import threading
from bisect import bisect_right
from collections import Counter
from pathlib import Path

import pytest

from support.chat import ChatEndpoint, Response, completion, failure
from support.commands import read_rows, ts, ts_json, write
from support.qa import freeze_qa, many, run_qa, system
from support.runs import Frozen, Runtime
from ts_run.gate.rate_limits import Pace

PRICED = {"price": {"input": 100_000, "output": 100_000}}
"""The mock's ten tokens cost a dollar."""


def sent_at(per_minute, seconds, lateness):
    """The times of the turns that a queue which is never empty gets, if each sleep ends late."""
    pace, now, times = Pace(per_minute), 0.0, []
    while now < seconds:
        if wait := pace.take(now):
            now += wait + lateness()
        else:
            times.append(now)
    return times


def most_within(times, seconds):
    return max(bisect_right(times, start + seconds) - place for place, start in enumerate(times))


@pytest.mark.parametrize("per_minute", [3, 600, 30_000])
def test_no_minute_holds_more_than_the_rate_and_little_of_it_is_lost(per_minute):
    chance = random.Random(1)
    times = sent_at(per_minute, 200, lambda: chance.uniform(0, 0.003))
    assert len(times) >= 0.96 * per_minute * 200 / 60
    assert most_within(sorted(time + chance.uniform(0, 1.9) for time in times), 60) <= per_minute


def test_a_pause_earns_no_burst():
    pauses = itertools.cycle([0] * 50 + [30])
    assert most_within(sent_at(600, 200, lambda: next(pauses)), 1) == 10


def test_qa_takes_a_turn_for_every_try_and_for_the_judge():
    turns = []

    class Gate(socketserver.StreamRequestHandler):
        def handle(self):
            turns.append(next(iter(self.rfile)).split()[1].decode().rpartition("/")[2])
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")

    def respond(request):
        return "VERDICT: PASS" if request.repeat else failure(429, headers={"Retry-After": 0})

    paced = {"requests_per_minute": 60}
    with socketserver.TCPServer(("127.0.0.1", 0), Gate) as gate, ChatEndpoint(respond) as endpoint:
        threading.Thread(target=gate.serve_forever, args=(0.01,), daemon=True).start()
        env = {"http_proxy": f"http://127.0.0.1:{gate.server_address[1]}"}
        bot = system(endpoint) | paced
        run_qa(bot, many(3), judge=bot, scorer="judge", rubric="{text}", env=env)
        assert (Counter(turns), len(endpoint.requests)) == ({"system_under_test": 6, "judge": 6}, 12)
        turns.clear()
        function = {"api": "python", "params": {"call": "app:answer"}} | paced
        run_qa(function, many(3), inputs={"app.py": write("app.py", "answer = str")}, env=env)
        assert turns == ["system_under_test"] * 3
        gate.shutdown()


def test_a_budget_stops_the_run_and_nothing_is_paid_for_twice():
    """Replies past the budget are held until ts-run has said that it stops, so they are in flight."""
    numbers, stopping = itertools.count(1), threading.Event()

    def respond(request):
        if next(numbers) > 10:
            stopping.wait()
        return "yes"

    with ChatEndpoint(respond) as endpoint:
        path = freeze_qa("run", endpoint, many(50), {"concurrency": 3}, bot=PRICED, replicates=2)
        with Frozen(path, Runtime("uncontained")).started("--budget", "usd=10", "-j", "1") as process:
            assert "the budget of 10 usd is spent" in process.stderr.readline()
            stopping.set()
            assert "usd spent in all" in process.stdout.read()
            assert process.wait() == 1
        paid = len(endpoint.requests)
        assert 10 < paid < 50
        assert len(read_rows(path / "runs/qa-0/1/output/items.jsonl")) == paid
        again = ts_json("ts-run", path, "--uncontained", "--budget", "usd=10", status=1)
        assert (again["attempts"], again["spent"]["usd"]) == (0, paid)
        assert ts_json("ts-run", path, "--uncontained", "--budget", "usd=100")["spent"]["usd"] == 100
    assert len(endpoint.requests) == 100
    Frozen(path, None).recompute()


def test_one_item_more_costs_one_request_also_after_a_run_that_never_finished():
    with ChatEndpoint(lambda request: "yes") as endpoint:
        ts("ts-run", freeze_qa("0", endpoint, many(20), shards=2), "--uncontained", "--unit", "qa-0-0")
        for run, count in [(1, 20), (2, 21)]:
            freeze_qa(str(run), endpoint, many(count), {"reuse": "earlier"}, inputs={"earlier": str(run - 1)})
            ts("ts-run", run, "--uncontained")
            assert len(endpoint.requests) == count
    assert not Path("2/inputs/qa/earlier/inputs").exists()
    for old, new, cause in [
        ('"reuse": "earlier"', '"reuse": "1"', "no input named"),
        ('"1"', '"2/packs"', "not the folder"),
    ]:
        plan = write("other.yaml", Path("plan.yaml").read_text().replace(old, new))
        assert cause in ts("ts-validate", plan, status=1).stdout


def test_a_budget_that_could_not_hold_is_refused():
    with ChatEndpoint(lambda request: Response({"choices": completion("yes").body["choices"]})) as endpoint:
        run = freeze_qa("unpriced", endpoint, many(5))
        for budget, cause in [
            ("usd=1", "has no price"),
            ("request=5", "did you mean 'requests'"),
            ("judge_requests=5", "no row reports"),
            ("usd=-1", "a number above 0"),
        ]:
            assert cause in ts("ts-run", run, "--budget", budget, status=2).stderr
        assert not endpoint.requests
        run = freeze_qa("no-usage", endpoint, many(5), bot=PRICED)
        assert "no row reports the cost 'usd'" in ts("ts-run", run, "--budget", "usd=1", status=2).stderr


def test_any_pack_can_take_turns_and_one_that_does_not_listen_is_killed_at_the_budget():
    code = """
        asked = [fetch(f"http://ts-run.invalid/turn/{role}")[0] for role in ("system_under_test", "other")]
        put("facts.json", json.dumps(asked))
        rows(30, cost={"calls": 1})
        hang()
    """
    paced, runtime = {"requests_per_minute": 60}, Runtime("uncontained")
    run = runtime.freeze(code, system=paced, manifest={"takes_turns": True})
    assert "the budget of 30 calls is spent" in run.run("--budget", "calls=30", status=1).stdout
    assert (run.attempt()["ending"], run.facts()) == ("interrupted", [200, 404])
    other = runtime.freeze(code, into="other")
    assert "no row reports the cost 'usd'" in other.run("--budget", "usd=1", status=2).stderr
    write(
        "plan.yaml", Path("plan.yaml").read_text().replace('"llm_api"', '"llm_api", "requests_per_minute": 5')
    )
    assert "lacks `takes_turns: true`" in ts("ts-validate", "plan.yaml", status=1).stdout


@pytest.mark.parametrize("where", ["uncontained", pytest.param("kubernetes", marks=pytest.mark.cluster)])
def test_a_pack_that_listens_is_told_to_stop_and_what_a_killed_run_spent_counts(where):
    code = """
        import urllib.request
        fetch("http://ts-run.invalid/turn/system_under_test")
        if not RESUME:
            rows(3, cost={"calls": 1})
            hang()
        told = urllib.request.urlopen("http://ts-run.invalid/stop")
        rows(3, 5, cost={"calls": 1})
        told.read()
        row(5, cost={"calls": 1})
        raise SystemExit(1)
    """
    manifest = {"takes_turns": True, "resumes": True}
    run = Runtime(where).freeze(code, system={"requests_per_minute": 600}, manifest=manifest)
    with run.started():
        run.wait_for_rows(3)
    assert json.loads(run.run("--budget", "calls=5", "--json", status=1).stdout)["spent"] == {"calls": 6}
    assert (run.attempt(2)["ending"], run.attempt(2)["exit_code"]) == ("interrupted", 1)
