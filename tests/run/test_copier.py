"""The follower and the copier, driven step by step."""

import os
import random
import shutil

import pytest

from ts_core.secrets import Blanker
from ts_run.attempt.copier import AttemptFault, Copier
from ts_run.runtimes import follow


@pytest.fixture
def output(tmp_path):
    (tmp_path / "output").mkdir()
    descriptor = os.open(tmp_path / "output", os.O_RDONLY)
    yield tmp_path / "output", follow.Follower(descriptor)
    os.close(descriptor)


@pytest.fixture
def copier(tmp_path):
    (tmp_path / "copy").mkdir()
    return Copier(tmp_path / "copy", Blanker({}), 1 << 20)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_between_walks_only_new_rows_and_their_traces_are_read_and_traces_come_first(output, monkeypatch):
    folder, follower = output
    list(follower.changes())
    monkeypatch.setattr(follow.time, "monotonic", lambda: -1.0)
    (folder / "other").write_text("waits for the next walk")
    (folder / "é").mkdir()
    (folder / "é/a").write_text("trace")
    with (folder / "items.jsonl").open("wb", buffering=0) as rows:
        rows.write(b'{"item_id": "a", "trace_')
        assert [change.name for change in follower.changes()] == ["items.jsonl"]
        rows.write(b'ref": "\\u00e9/a"}\n')
    assert [change.name for change in follower.changes()] == ["é/a", "items.jsonl"]
    assert list(follower.changes()) == []
    assert [change.name for change in follower.changes(last=True)] == ["other"]


def test_rows_that_are_rewritten_while_they_are_read_are_never_spliced(output):
    folder, follower = output
    rows = b"".join(b'{"item_id": "%d"}\n' % number for number in range(40_000))
    (folder / "items.jsonl").write_bytes(rows)
    changes = follower.changes()
    first = next(changes)
    (folder / "items.jsonl").write_bytes(rewritten := b'{"item_id": "new"}\n' + rows)
    assert rows.startswith(first.data + b"".join(change.data for change in changes))
    again = list(follower.changes())
    assert (again[0].kind, b"".join(change.data for change in again)) == (follow.START, rewritten)


def test_a_trace_is_not_read_through_a_link(output, tmp_path):
    folder, follower = output
    (tmp_path / "outside").write_text("not the pack's")
    (folder / "link").symlink_to(tmp_path)
    references = ["link/outside", "../outside", str(tmp_path / "outside")]
    (folder / "items.jsonl").write_text("".join(f'{{"trace_ref": "{it}"}}\n' for it in references))
    changes = list(follower.changes(last=True))
    assert [change[:2] for change in changes] == [(follow.REFUSE, "link"), (follow.START, "items.jsonl")]


def test_the_copy_equals_the_output_after_any_edits(output, copier, tmp_path):
    folder, follower = output
    chance = random.Random(5)
    for step in range(1, 1501):
        path = folder / chance.choice(["items.jsonl", "a", "a/b", "a/b/c", "d"])
        if path.is_dir():
            shutil.rmtree(path)
        for parent in reversed(path.relative_to(folder).parents):
            if (folder / parent).is_file():
                (folder / parent).unlink()
            (folder / parent).mkdir(exist_ok=True)
        if chance.random() < 0.2:
            path.unlink(missing_ok=True)
        else:
            with path.open(chance.choice(["ab", "ab", "wb"])) as file:
                file.write(chance.randbytes(chance.choice([0, 1, 5000])))
        last = step % 10 == 0
        if last or chance.random() < 0.5:
            for change in follower.changes(last):
                copier.apply(change)
        if last:
            assert contents(tmp_path / "copy") == contents(folder)


@pytest.mark.parametrize("name", ["../up", "/absolute", "a//b", "a/./b", "", "nul\0", "x" * 300])
def test_the_copier_takes_no_name_on_trust(copier, tmp_path, name):
    with pytest.raises(AttemptFault) as refused:
        copier.apply(follow.Change(follow.START, name, b"data"))
    assert refused.value.ending == "bad_output"
    assert contents(tmp_path) == {}
