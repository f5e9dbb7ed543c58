"""What is particular to Kubernetes. The tests that every runtime passes are in tests/run."""

import asyncio
import json
import os
import threading
import uuid
from pathlib import Path

import pytest
import yaml

from support import cluster, docker
from support.chat import ChatEndpoint
from support.commands import read_rows, ts, ts_json, write
from support.qa import freeze_qa, items
from support.relay import relay
from support.runs import Frozen, Runtime, wait_until
from support.servers import Web
from ts_core import files
from ts_format import rundir

pytestmark = pytest.mark.cluster

HANGS_ONCE = """
    import signal
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    rows(5, 10) if RESUME else (rows(5), hang())
"""


@pytest.fixture
def runtime():
    return Runtime("kubernetes")


def move(runtime, prefix="test"):
    """Give the runtime a namespace that no other test uses."""
    runtime.options = ["--kube", cluster.new_namespace(prefix)]
    return runtime.options[1]


def refused(run, **options):
    done = run.run(status=2, **options)
    assert not run.folder().exists()
    assert run.leftovers() == []
    return done.stderr


def results(run):
    """Rows and figures, without what depends on the clock or on which attempt answered."""
    rows = [(row["item_id"], row["outcome"], row["cost"]) for row in read_rows(run / "items.jsonl")]
    figures = ts_json("ts-estimate", run)["estimates"]
    return rows, [figure for figure in figures if "latency" not in figure["metric"]]


def test_32_shards_give_one_local_runs_results_though_pods_are_deleted_and_ts_run_is_killed(runtime):
    data = items(*(f"question {number}" for number in range(320)))
    answering = threading.Event()

    def respond(request):
        if request.prompt.endswith("7"):
            answering.wait(120)
        return "yes" if int(request.prompt.split()[1]) % 3 else "no"

    with ChatEndpoint(respond) as endpoint:
        image = docker.push(docker.qa_image())
        run = Frozen(freeze_qa("run", endpoint, data, image=image, shards=32), runtime)
        with run.started("--jobs", "4"):
            wait_until(lambda: len(run.running()) >= 2)
            for pod in cluster.objects(run.path, "pods"):
                cluster.request("DELETE", cluster.path_of(pod))
            wait_until(lambda: len(list(run.path.glob("runs/*/*/attempt.json"))) >= 4)
            wait_until(run.running)
        answering.set()
        run.run("--jobs", "8", timeout=400)
        ts("ts-run", freeze_qa("local", endpoint, data))
    assert results(run.path) == results(Path("local"))
    assert len(run.rows()) == 320
    endings = [line["ending"] for line in run.ledger()[:-1]]
    assert (endings.count("succeeded"), set(endings)) == (32, {"succeeded", "evicted", "interrupted"})
    assert run.leftovers() == []


def test_after_sigkill_the_cluster_removes_everything_by_itself(runtime):
    packs = [
        runtime.pack("rows(1)\nhang()"),
        runtime.pack("", id="huge", manifest={"resources": {"memory_mb": 1 << 24}}),
    ]
    run = runtime.freeze_plan(packs, systems={"bot": {"type": "llm_api", "secrets": ["BOT_KEY"]}})
    with run.started(env={"BOT_KEY": "sk-0123456789"}):
        run.wait_for_rows(1)
        kinds = ("jobs", "secrets", "networkpolicies")
        assert all(cluster.objects(run.path, kind) for kind in kinds)
        assert "Pending" in [pod["status"]["phase"] for pod in cluster.objects(run.path, "pods")]
    assert cluster.leftovers(run.path) == []


def test_a_cluster_that_does_not_enforce_policies_is_refused(runtime):
    move(runtime, "unenforced")
    assert "does not enforce network policies" in refused(runtime.freeze("rows(1)"))


def test_a_policy_that_would_open_another_way_out_is_refused(runtime):
    ours = {"key": "touchstone-tools.session", "operator": "Exists"}
    spec = {"podSelector": {"matchExpressions": [ours]}, "egress": [{"ports": [{"port": 53}]}]}
    cluster.create(move(runtime), "networkpolicies", "allow-dns", spec=spec)
    assert "policy allow-dns would let traffic past" in refused(runtime.freeze("rows(1)"))


def test_a_pack_cannot_reach_a_pod_or_a_token_and_its_secret_is_not_in_the_spec(runtime):
    namespace = move(runtime)
    cluster.create(namespace, "networkpolicies", "deny", spec={"podSelector": {}, "policyTypes": ["Egress"]})
    elsewhere = {"podSelector": {"matchLabels": {"app": "other"}}, "egress": [{}]}
    cluster.create(namespace, "networkpolicies", "for-others", spec=elsewhere)
    with Web("") as server:
        run = runtime.freeze(
            f"""
            import socket
            row(1)
            while not (listener := fetch("{server.url}")[1]):
                time.sleep(0.1)
            report(
                listener=attempted(lambda: socket.create_connection((listener, 8080), 2).close()),
                token=os.path.exists("/var/run/secrets/kubernetes.io"),
                key=os.environ["BOT_KEY"] == "sk-" + "0123456789",
                literal="$(BOT_KEY) $$",
            )
            """,
            manifest={"network": {"egress": [server.address]}},
            system={"params": {"base_url": server.url}, "secrets": ["BOT_KEY"]},
        )
        with run.started(env={"BOT_KEY": "sk-0123456789"}) as process:
            run.wait_for_rows(1)
            pods = {
                pod["metadata"]["labels"]["touchstone-tools.role"]: pod
                for pod in cluster.objects(run.path, "pods")
            }
            server.text = pods["listener"]["status"]["podIP"]
            assert process.wait() == 0
    assert run.facts() == {
        "listener": "TimeoutError",
        "token": False,
        "key": True,
        "literal": "$(BOT_KEY) $$",
    }
    assert "sk-0123456789" not in json.dumps(pods)
    (pack,) = pods["unit"]["spec"]["containers"]
    assert "@sha256:" in pack["image"]
    assert pack["resources"]["limits"]["cpu"] in ("2", "2000m")
    assert run.leftovers() == []


def test_an_eviction_is_named_even_if_the_pack_exits_with_0(runtime):
    run = runtime.freeze(HANGS_ONCE, manifest={"resumes": True})
    with run.started() as process:
        run.wait_for_rows(5)
        wait_until(run.running)
        [pod] = run.running()
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod["metadata"]["name"]},
        }
        cluster.request("POST", f"{cluster.path_of(pod)}/eviction", eviction)
        assert process.wait() == 1
    assert (run.attempt()["ending"], run.attempt()["rows"]) == ("evicted", 5)
    assert "was evicted: Eviction API" in run.attempt()["message"]
    run.run()
    assert len(run.rows()) == 10


def test_a_lost_connection_is_named_and_the_run_goes_on_later(runtime):
    run = runtime.freeze(HANGS_ONCE, manifest={"resumes": True})
    config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    host, port = config["clusters"][0]["cluster"]["server"].removeprefix("https://").split(":")
    with relay(lambda: asyncio.open_connection(host, port), host) as network:
        config["clusters"][0]["cluster"]["server"] = f"https://{network.address}"
        variables = {"KUBECONFIG": str(write("kubeconfig", json.dumps(config)))}
        with run.started(env=variables) as process:
            run.wait_for_rows(5)
            network.cut()
            assert process.wait() == 1
    assert (run.attempt()["ending"], run.attempt()["rows"]) == ("engine_lost", 5)
    assert "was lost" in run.attempt()["message"]
    assert "the cluster does not answer" in run.run(env=variables, status=2).stderr
    run.run()
    assert len(run.rows()) == 10
    assert run.leftovers() == []


def test_an_image_that_cannot_be_pulled_is_refused(runtime):
    absent = runtime.pack("", id="absent", manifest={"version": str(uuid.uuid4())})
    run = runtime.freeze_plan([absent])
    docker.unpublish(absent["image"])
    said = refused(run)
    assert all(words in said for words in ("cannot be pulled", "not found", "push it"))
    assert not (run.path / "runs").exists()


def test_an_image_for_other_processors_than_the_nodes_is_refused(runtime):
    run = runtime.freeze("rows(1)")
    lock = json.loads((run.path / "plan.lock.json").read_bytes())
    assert lock["packs"][0]["image"]["architecture"] in ("amd64", "arm64")
    lock["packs"][0]["image"]["architecture"] = "s390x"
    (run.path / "plan.lock.json").write_bytes(text := files.canonical_json(lock))
    (run.path / "PLAN.sha256").write_bytes(rundir.plan_hash_line(files.sha256(text)))
    assert "it was frozen for s390x, and no node" in refused(run, env={"TS_KUBE_WAIT": ""})


def test_a_pod_that_fits_nowhere_is_named(runtime):
    run = runtime.freeze_plan([runtime.pack("", id="huge", manifest={"resources": {"memory_mb": 1 << 24}})])
    # The canary has no longer than this to start, however busy the node is.
    run.run(env={"TS_KUBE_WAIT": "45"}, status=1)
    attempt = run.attempt(unit="huge-0")
    assert attempt["ending"] == "not_started"
    assert "could not be scheduled" in attempt["message"]
    assert "Insufficient memory" in attempt["message"]
    assert run.leftovers() == []


def test_a_role_that_lacks_a_right_is_told_which(runtime):
    path = f"{cluster.PATHS['roles']}/namespaces/{move(runtime)}/roles/ts-run"
    role = cluster.request("GET", path)
    role["rules"] = [rule for rule in role["rules"] if rule["resources"] != ["pods/exec"]]
    cluster.request("PUT", path, role)
    assert 'resource "pods/exec"' in refused(runtime.freeze("rows(1)")).partition("the cluster refused")[2]


def test_units_take_turns_within_a_quota(runtime):
    namespace = move(runtime)
    cluster.create(namespace, "resourcequotas", "two", spec={"hard": {"pods": "2"}})
    quota = f"/api/v1/namespaces/{namespace}/resourcequotas/two"
    wait_until(lambda: cluster.request("GET", quota)["status"].get("used"))
    run = runtime.freeze("rows(2)", replicates=2)
    run.run()
    assert len(run.rows()) == 4


def test_what_cannot_work_is_refused_before_any_attempt(runtime):
    run = runtime.freeze("rows(1)")
    assert "cannot use the kubeconfig" in refused(run, env={"KUBECONFIG": "absent"})
    assert "keeper's container cannot start" in refused(run, env={"TS_KEEPER_IMAGE": without_python()})
    runtime.options = ["--kube", "default"]
    assert 'cannot create resource "jobs"' in refused(run)
    local = Runtime("docker").pack("", manifest={"version": "never pushed"})
    assert "push it to a registry" in refused(runtime.freeze_plan([local], into="local"))


def without_python():
    write("bare/note", "")
    return docker.push(docker.build_image("bare", "ENV PATH=/nowhere"))
