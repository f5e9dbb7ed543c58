"""The report of a large run beside its audit, which it includes, and ts-show beside ts-estimate."""

from bench.bench_figures import MILLION, Shape, ours, write
from bench.harness import Line, once, timed, within


def as_two_packs(items):
    """The same items under two pack ids, so that the report has a ranking to compute."""
    half = items.read_bytes()
    items.write_bytes(half + half.replace(b'"pack_id":"bench"', b'"pack_id":"other"'))


def measure(work):
    for name, shape, change in (
        ("1,000,000 rows", Shape(rows=MILLION, missing=0.02), None),
        ("1,000,000 rows in two packs", Shape(rows=MILLION // 2), as_two_packs),
        ("1,000,000 rows in 10,000 strata", Shape(rows=MILLION, strata=10_000), None),
    ):
        run = write(work / name, shape)
        if change:
            change(run / "items.jsonl")
        estimate = ours(run)
        once(["ts-bundle", run])
        audit = timed(["ts-audit", run])
        report = timed(["ts-report", run, "-o", work / "report.html"])
        megabytes = (work / "report.html").stat().st_size / 1e6
        met = report.seconds < audit.seconds + 2 * estimate.seconds and megabytes < 5
        target = "its audit and two estimates, 5 MB"
        yield Line(f"ts-report, {name} ({megabytes:.2f} MB)", report, audit, "ts-audit", target, met)
        for words in (["item.0999990"], ["--failed"]) if shape.missing else ():
            shown = timed(["ts-show", run, *words])
            yield within(f"ts-show {words[0]}, {name}", shown, estimate, "ts-estimate", 2)
