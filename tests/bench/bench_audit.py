"""Sealing, verifying and recomputing."""

import random
import shutil

from bench import bench_figures
from bench.harness import PEER, faster, in_full, timed
from support import evidence
from support.commands import ts


def make_files(folder, count, size):
    chance = random.Random(count)
    block = chance.randbytes(min(size, 1 << 20))
    for number in range(count):
        path = folder / "traces" / str(number // 1000) / f"item-{number}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.write(chance.randbytes(16))
            file.writelines([block] * (size // len(block)))


def seal_and_verify(folder, what, seal_times, verify_times):
    def unseal():
        (folder / "MANIFEST.json").unlink(missing_ok=True)

    theirs = timed([PEER, "bundle", folder], before=unseal)
    yield faster(f"ts-bundle, {what}", timed(["ts-bundle", folder], before=unseal), theirs, seal_times)
    theirs = timed([PEER, "verify", folder])
    yield faster(f"ts-verify, {what}", timed(["ts-verify", folder]), theirs, verify_times)
    shutil.rmtree(folder)


def recompute(work):
    """Beside Touchstone's estimate of the same rows. A whole run also has a merge to check."""
    bare = bench_figures.write(work / "bare", bench_figures.Shape(rows=1_000_000))
    theirs = bench_figures.theirs(bare)
    ts("ts-estimate", bare, "--by", "topic")
    yield faster("ts-recompute, a million rows", timed(["ts-recompute", bare]), theirs)

    pack = evidence.add_pack(work, "bench", {"outcomes": ["correct0"]}, {"0-0-1/items.jsonl": ""})
    shutil.copy(bare / "items.jsonl", work / "data/bench/0-0-1")
    run = evidence.freeze(work, [pack])
    evidence.run_to_the_end(run)
    ts("ts-estimate", run, "--by", "topic")
    yield faster("ts-recompute, a whole run of a million rows", timed(["ts-recompute", run]), theirs)


def measure(work):
    for what, count, size, seal_times, verify_times in [
        ("9 small files", 9, 20_000, 2, 4),
        ("1 GiB in 8 files", 8, 128 << 20, 2, 2),
        ("20,000 small files", 20_000, 1000, 3.5, 3.5),
        *in_full(("100,000 trace files", 100_000, 3000, 3.5, 3.5)),
    ]:
        make_files(work / "run", count, size)
        yield from seal_and_verify(work / "run", what, seal_times, verify_times)
    for part in in_full(recompute):
        yield from part(work)
