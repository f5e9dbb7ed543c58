"""What ts-run asks a cluster for. Every pod meets the Restricted pod security standard.

A Job that never runs a pod is the anchor: it owns the pods, and each pod owns its policy and its secret.
The anchor's deadline is a lease. If ts-run stops renewing it, the cluster removes everything.
"""

import base64
import os
from typing import Any

from ts_format.records.lock import Image
from ts_run.runtimes.interface import INPUT_DIR, OUTPUT_DIR, Job, output_bytes
from ts_run.runtimes.keeper import link as keeper_link

Json = dict[str, Any]

KEEPER, PACK = "keeper", "pack"
SESSION_LABEL, NAME_LABEL, ROLE_LABEL = (f"touchstone-tools.{name}" for name in ("session", "name", "role"))
LISTENER, LISTENER_PORT = "listener", 8080
LEASE_SECONDS = 30
LAST_OUTPUT_SECONDS = 120
MARKER_DIR = "/keeper"
MARKER = f"{MARKER_DIR}/released"

# The keeper itself is started by exec: a container's own output goes to the node's log files.
IDLE = f"""
import fcntl, os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
signal.sigwait([signal.SIGTERM])
fcntl.flock(os.open({MARKER_DIR!r}, os.O_RDONLY), fcntl.LOCK_EX)
"""
AWAIT_RELEASE = f"""
import os, sys, time
for _ in range(500):
    if os.path.exists({MARKER!r}):
        sys.exit(0)
    time.sleep(0.04)
sys.exit(1)
"""


def metadata(name: str, labels: dict[str, str], owner: Json | None = None) -> Json:
    described: Json = {"name": name, "labels": {**labels, NAME_LABEL: name}}
    if owner:
        kind = {key: owner[key] for key in ("apiVersion", "kind")}
        described["ownerReferences"] = [kind | {key: owner["metadata"][key] for key in ("name", "uid")}]
    return described


def anchor(described: Json) -> Json:
    spec = {
        "parallelism": 0,
        "completions": 1,
        "activeDeadlineSeconds": LEASE_SECONDS,
        "ttlSecondsAfterFinished": 0,
        "template": {"spec": lone_keeper()},
    }
    return {"metadata": described, "spec": spec}


def keeper_image() -> str:
    """Never the pack's own image, as under Docker: here the keeper vouches for the isolation."""
    return os.environ.get(keeper_link.IMAGE_VARIABLE) or keeper_link.PUBLIC_IMAGE


def lone_keeper() -> Json:
    return _pod_spec([{"name": "keeper", "emptyDir": {}}], containers=[_keeper(65534, 65532)])


def unit(job: Job, name: str) -> Json:
    """The keeper is a sidecar. The pack does not start before the keeper's startup probe has passed."""
    assert job.pack.image
    image, limits = job.pack.image, job.pack.resources
    in_memory = {"medium": "Memory", "sizeLimit": str(output_bytes(job.pack))}
    shown = {path.strip("/"): path for path in (INPUT_DIR, *job.other_folders())}
    scratch = ["/tmp", *keeper_link.volumes(image, filled=False)]
    writable = {"output": OUTPUT_DIR, **{f"scratch-{number}": path for number, path in enumerate(scratch)}}
    keeper = _keeper(image.uid, keeper_link.group_beside(image))
    keeper["restartPolicy"] = "Always"
    keeper["volumeMounts"] += _mounts({**shown, "output": OUTPUT_DIR})
    keeper["startupProbe"] = {
        "exec": {"command": _python(AWAIT_RELEASE)},
        "periodSeconds": 1,
        "timeoutSeconds": 60,
        "failureThreshold": 1_000_000,
    }
    memory, millicores = f"{limits.memory_mb}Mi", round(limits.cpus * 1000)
    pack = {
        "name": PACK,
        "image": image.digest,
        "command": list(map(_literal, image.command)),
        "args": list(map(_literal, job.arguments)),
        "env": [{"name": key, "value": value} for key, value in job.variables().items()],
        "envFrom": [{"secretRef": {"name": name}}] if job.secrets else [],
        "resources": {
            "limits": {"memory": memory, "cpu": f"{millicores}m"},
            # A pack mostly waits for a model, so it reserves its memory but little of its processors.
            "requests": {"memory": memory, "cpu": f"{min(millicores, 100)}m"},
        },
        "volumeMounts": _mounts(shown, readOnly=True) + _mounts(writable),
        "securityContext": _unprivileged(image.uid, image.gid),
    }
    volumes = [
        *({"name": volume, "emptyDir": {}} for volume in ["keeper", *shown]),
        *({"name": volume, "emptyDir": in_memory} for volume in writable),
    ]
    return _pod_spec(volumes, image.architecture, initContainers=[keeper], containers=[pack])


def image_trial(image: Image) -> Json:
    """A pod that has a node pull the image. Its command does not exist, so nothing of the pack runs."""
    container = _keeper(image.uid, image.gid) | {
        "name": PACK,
        "image": image.digest,
        "command": [f"/ts-run-trial-{os.urandom(8).hex()}"],
        "volumeMounts": [],
    }
    return _pod_spec([], image.architecture, containers=[container])


def secret(described: Json, values: dict[str, str]) -> Json:
    data = {key: base64.b64encode(os.fsencode(value)).decode() for key, value in values.items()}
    return {"metadata": described, "immutable": True, "data": data}


def policy(described: Json) -> Json:
    """Allows only connections from this ts-run's pods to its listener, until the proof takes those away."""
    labels = described["labels"]
    ours = {SESSION_LABEL: labels[SESSION_LABEL]}
    ports = [{"protocol": "TCP", "port": LISTENER_PORT}]
    if labels[ROLE_LABEL] == LISTENER:
        rules = {"ingress": [{"from": [_pods(ours)], "ports": ports}]}
    else:
        rules = {"egress": [{"to": [_pods({**ours, ROLE_LABEL: LISTENER})], "ports": ports}]}
    spec = {**_pods({NAME_LABEL: described["name"]}), "policyTypes": ["Ingress", "Egress"], **rules}
    return {"metadata": described, "spec": spec}


def _pods(labels: dict[str, str]) -> Json:
    return {"podSelector": {"matchLabels": labels}}


def _pod_spec(volumes: list[Json], architecture: str | None = None, **containers: list[Json]) -> Json:
    nodes = {"kubernetes.io/os": "linux"} | ({"kubernetes.io/arch": architecture} if architecture else {})
    return {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "shareProcessNamespace": True,
        "dnsPolicy": "None",
        "dnsConfig": {"nameservers": ["127.0.0.1"]},
        "nodeSelector": nodes,
        "terminationGracePeriodSeconds": LAST_OUTPUT_SECONDS,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "volumes": volumes,
        **containers,
    }


def _keeper(uid: int, gid: int) -> Json:
    return {
        "name": KEEPER,
        "image": keeper_image(),
        "command": _python(IDLE),
        "resources": {
            "limits": {"memory": f"{keeper_link.MEMORY_MB}Mi", "cpu": "1"},
            "requests": {"memory": "48Mi", "cpu": "50m"},
        },
        "volumeMounts": _mounts({"keeper": MARKER_DIR}),
        "securityContext": _unprivileged(uid, gid),
    }


def _unprivileged(uid: int, gid: int) -> Json:
    return {
        "runAsUser": uid,
        "runAsGroup": gid,
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
    }


def _mounts(paths: dict[str, str], **options: bool) -> list[Json]:
    return [{"name": volume, "mountPath": path, **options} for volume, path in paths.items()]


def _python(program: str) -> list[str]:
    return ["python3", *keeper_link.PYTHON_OPTIONS, program]


def _literal(word: str) -> str:
    """Kubernetes would put a variable's value, even a secret's, in place of $(NAME)."""
    return word.replace("$", "$$")
