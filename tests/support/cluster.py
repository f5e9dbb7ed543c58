"""The cluster that `.ci/cluster` starts. ts-run has only the role that we ship; this module is admin."""

import functools
import json
import os
import time
import uuid

import pytest
import yaml

from support.commands import ROOT
from support.runs import wait_until
from ts_run.runtimes.keeper.link import RUN_LABEL
from ts_run.units import run_id

ADDRESS = "10.78.0.1"  # as in .ci/cluster
PATHS = {
    "pods": "/api/v1",
    "secrets": "/api/v1",
    "serviceaccounts": "/api/v1",
    "resourcequotas": "/api/v1",
    "jobs": "/apis/batch/v1",
    "networkpolicies": "/apis/networking.k8s.io/v1",
    "roles": "/apis/rbac.authorization.k8s.io/v1",
    "rolebindings": "/apis/rbac.authorization.k8s.io/v1",
}


@functools.cache
def _admin():
    import requests

    folder = os.environ.get("TS_TEST_CLUSTER") or pytest.skip("no cluster: run `make test-cluster`")
    with open(f"{folder}/admin.kubeconfig") as file:
        config = yaml.safe_load(file)
    session, cluster = requests.Session(), config["clusters"][0]["cluster"]
    session.trust_env, session.verify = False, cluster["certificate-authority"]
    session.headers["Authorization"] = f"Bearer {config['users'][0]['user']['token']}"
    return session, cluster["server"]


def request(method, path, body=None, **query):
    session, server = _admin()
    answer = session.request(method, server + path, json=body, params=query, timeout=60)
    assert answer.ok or (method, answer.status_code) == ("DELETE", 404), answer.text
    return json.loads(answer.content)


def create(namespace, kind, name, **fields):
    return request(
        "POST", f"{PATHS[kind]}/namespaces/{namespace}/{kind}", {"metadata": {"name": name}, **fields}
    )


def new_namespace(prefix="test"):
    """It admits only Restricted pods. With the prefix `unenforced`, network policies do nothing there."""
    name = f"{prefix}-{uuid.uuid4().hex[:8]}"
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    request("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
    role = yaml.safe_load((ROOT / "docs/examples/kubernetes-role.yaml").read_text())
    create(name, "roles", "ts-run", rules=role["rules"])
    binding = {
        "roleRef": {"kind": "Role", "name": "ts-run"},
        "subjects": [{"kind": "User", "name": "runner"}],
    }
    create(name, "rolebindings", "ts-run", **binding)
    wait_until(lambda: request("GET", f"/api/v1/namespaces/{name}/serviceaccounts")["items"])
    return name


namespace = functools.cache(new_namespace)


def objects(run, kind):
    return request("GET", f"{PATHS[kind]}/{kind}", labelSelector=f"{RUN_LABEL}={run_id(run)}")["items"]


def path_of(pod):
    return "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])


def running(run):
    """The pods of a run directory whose pack is running."""
    return [
        pod
        for pod in objects(run, "pods")
        for container in pod["status"].get("containerStatuses", [])
        if container["name"] == "pack" and "running" in container["state"]
    ]


def leftovers(run):
    """What the cluster still holds for a run directory, once its garbage collector has had time."""

    def held():
        kinds = ("pods", "jobs", "secrets", "networkpolicies")
        return [f"{kind}/{it['metadata']['name']}" for kind in kinds for it in objects(run, kind)]

    deadline = time.monotonic() + 90
    while (found := held()) and time.monotonic() < deadline:
        time.sleep(0.3)
    return found
