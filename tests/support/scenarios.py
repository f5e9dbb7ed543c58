"""The coverage of every figure over a grid of hard cases. `make coverage-table` prints the whole table.

Each scenario takes a random generator and a number of samples, and yields a Trial for each grid point.
"""

import sys
from itertools import product

import numpy as np
from scipy import special

from support import average_scenarios, class_scenarios
from support.simulation import (
    Trial,
    compared,
    coverage,
    estimated,
    estimates,
    mean_and_error,
    normal,
    pack,
    relative_width,
    textbook,
)
from ts_figures import calibration, worst
from ts_figures.mean import limits_of
from ts_format.records.plan import Judged
from ts_rows.columns import ABSENT
from ts_stats import arithmetic

SIZES = (5, 10, 30, 100, 300, 1000)
RATES = (0.5, 0.7, 0.9, 0.95, 0.99)
UNIT = {"x": (0.0, 1.0)}
BOUNDED = ((2, 2), (8, 2), (0.5, 0.5), (5, 0.3), (30, 10))
"""The parameters of beta distributions."""


def flips(rng, chance, shape):
    return (rng.random(shape) < chance).astype(float)


def chances(rng, rate, correlation, shape):
    """The chance of each item or cluster, such that its flips have this intraclass correlation."""
    if correlation in (0, 1):
        return flips(rng, rate, shape) if correlation else np.full(shape, rate)
    strength = 1 / correlation - 1
    return rng.beta(rate * strength, (1 - rate) * strength, shape)


def unbounded(rng, shape):
    """Means and draws: normal, exponential, and log-normal with sigma 0.5, 1 and 1.5."""
    yield 10, rng.normal(10, 2, shape)
    yield 1, rng.exponential(1, shape)
    for sigma in (0.5, 1, 1.5):
        yield np.exp(sigma**2 / 2), rng.lognormal(0, sigma, shape)


def rate(rng, samples):
    for n, p in product(SIZES, (0.6, 0.8, 0.85, 0.97, *RATES)):
        x = flips(rng, p, (samples, n))
        yield Trial(p, estimated("x", outcomes={"x": x}), textbook(x))


def rate_with_replicates(rng, samples):
    for n, p, replicates, correlation in product(SIZES[:4], RATES, (2, 10), (0, 0.3, 0.7, 1)):
        x = flips(rng, chances(rng, p, correlation, (samples, n, 1)), (samples, n, replicates))
        yield Trial(p, estimated("x", outcomes={"x": x}), textbook(x))


def rate_with_unequal_clusters(rng, samples):
    for count, p, correlation in product((5, 10, 30), RATES, (0, 0.1, 0.5, 1)):
        sizes = np.resize([2, 3, 5, 10, 30], count)
        clusters = np.repeat(np.arange(count), sizes)
        x = flips(rng, chances(rng, p, correlation, (samples, count))[:, clusters], (samples, len(clusters)))
        sums = np.add.reduceat(x - x.mean(axis=1, keepdims=True), np.cumsum(sizes) - sizes, axis=1)
        error = np.sqrt(count / (count - 1) * (sums**2).sum(axis=1)) / len(clusters)
        yield Trial(p, estimated("x", outcomes={"x": x}, clusters=clusters), normal(x.mean(axis=1), error))


def bounded_score(rng, samples):
    for n, (a, b) in product(SIZES, BOUNDED):
        x = rng.beta(a, b, (samples, n))
        yield Trial(a / (a + b), estimated("x", scores={"x": x}, ranges=UNIT), textbook(x))


def high_score_with_rare_zeros(rng, samples):
    for n, usual, zeros in product((30, 100, 300), (0.8, 0.95), (0.5, 1.5, 2.5, 4)):
        x = usual * (1 - flips(rng, zeros / n, (samples, n)))
        yield Trial(usual * (1 - zeros / n), estimated("x", scores={"x": x}, ranges=UNIT), textbook(x))


def unbounded_score(rng, samples):
    for n in SIZES:
        for mean, x in unbounded(rng, (samples, n)):
            yield Trial(mean, estimated("x", scores={"x": x}), textbook(x))


def _paired_flips(rng, gained, lost, shape):
    draw = rng.random(shape)
    a, b = (draw >= gained).astype(float), (draw < 1 - lost).astype(float)
    return pack(outcomes={"x": a}), pack(outcomes={"x": b}), b - a


def paired_rates(rng, samples):
    for n, (gained, lost) in product(SIZES, ((0.01, 0), (0.02, 0.02), (0.08, 0.02), (0.2, 0.2), (0.4, 0.1))):
        a, b, change = _paired_flips(rng, gained, lost, (samples, n))
        yield Trial(gained - lost, compared(a, b, "x"), textbook(change))


def paired_bounded_scores(rng, samples):
    for n, (alpha, beta), redrawn in product(SIZES[:5], BOUNDED, (0.1, 1)):
        a = rng.beta(alpha, beta, (samples, n))
        b = np.where(rng.random(a.shape) < redrawn, rng.beta(4, 1, a.shape), a)
        ours = compared(pack(scores={"x": a}, ranges=UNIT), pack(scores={"x": b}, ranges=UNIT), "x")
        yield Trial(redrawn * (0.8 - alpha / (alpha + beta)), ours, textbook(b - a))


def paired_unbounded_scores(rng, samples):
    for n in SIZES:
        for mean, a in unbounded(rng, (samples, n)):
            b = a * rng.normal(1.1, 0.3, a.shape)
            yield Trial(
                0.1 * mean, compared(pack(scores={"x": a}), pack(scores={"x": b}), "x"), textbook(b - a)
            )


def _unpaired(truth, kind, a, b, **options):
    ours = compared(pack(**{kind: {"x": a}}, **options), pack(**{kind: {"x": b}}, prefix="b", **options), "x")
    (mean_a, error_a), (mean_b, error_b) = mean_and_error(a), mean_and_error(b)
    return Trial(truth, ours, normal(mean_b - mean_a, np.hypot(error_a, error_b)))


def unpaired_rates(rng, samples):
    for n, p, q in product(SIZES[:5], RATES, (0.5, 0.95)):
        yield _unpaired(q - p, "outcomes", flips(rng, p, (samples, n)), flips(rng, q, (samples, 2 * n)))


def unpaired_scores(rng, samples):
    for n in SIZES[:5]:
        for mean, a in unbounded(rng, (samples, n)):
            yield _unpaired(2 - mean, "scores", a, rng.exponential(2, (samples, 2 * n)))
        for alpha, beta in BOUNDED:
            a, b = rng.beta(alpha, beta, (samples, n)), rng.beta(4, 1, (samples, 2 * n))
            yield _unpaired(0.8 - alpha / (alpha + beta), "scores", a, b, ranges=UNIT)


def ten_paired_rates_at_once(rng, samples):
    for n, (gained, lost) in product(SIZES[:4], ((0.01, 0), (0.08, 0.02), (0.2, 0.2), (0.4, 0.1))):
        a, b, change = _paired_flips(rng, gained, lost, (10 * samples, n))
        both = compared(a, b, "x", m=10), textbook(change)
        yield Trial(gained - lost, *(intervals.reshape(samples, 10, 2) for intervals in both))


def worst_stratum(rng, samples):
    for n, count, p, lead in product((30, 100), (2, 5, 10), (0.5, 0.8, 0.95), (0, 0.04)):
        rates = np.tile([p] + [p + lead] * (count - 1), samples)
        x = flips(rng, rates[:, None], (samples * count, n))
        cells = estimates(pack(outcomes={"x": x}), "x")
        ours = [worst.worst_stratum(cells[at : at + count]).limits for at in range(0, len(cells), count)]
        lowest = x.mean(axis=1).reshape(samples, count).argmin(axis=1) + count * np.arange(samples)
        yield Trial(p, np.array(ours), textbook(x[lowest]))


def calibration_error(rng, samples):
    for n, floor, overconfidence in product((30, 100, 1000), (0, 0.7), (0, 0.05, 0.3)):
        confidence = rng.uniform(floor, 1, (samples, n))
        x = flips(rng, confidence * (1 - overconfidence), confidence.shape)
        ours, plain = [], []
        for right, stated in zip(x, confidence, strict=True):
            figure = calibration.estimate(pack(outcomes={"x": right[None]}, confidence=stated), "x")
            ours.append((figure.low, figure.high))
            bins = (10 * stated).astype(int)
            plain.append((right - stated) * np.sign(np.bincount(bins, right - stated))[bins])
        yield Trial(overconfidence * (1 + floor) / 2, np.array(ours), textbook(np.array(plain)))


def brier_score(rng, samples):
    for n, (a, b), honesty in product(SIZES, ((1, 1), (8, 2), (20, 0.5)), (1, 0.8)):
        confidence = rng.beta(a, b, (samples, n))
        x = flips(rng, honesty * confidence, confidence.shape)
        mean, square = a / (a + b), a * (a + 1) / ((a + b) * (a + b + 1))
        ours = estimated("brier(x)", outcomes={"x": x}, confidence=confidence, calibrate="x")
        yield Trial(square * (1 - 2 * honesty) + honesty * mean, ours, textbook((confidence - x) ** 2))


def pass_at_k_and_all_of_k(rng, samples):
    for n, (a, b), k in product(SIZES[:4], ((0.5, 0.5), (1, 3), (4, 1), (2, 0.2)), (2, 5)):
        x = flips(rng, rng.beta(a, b, (samples, n, 1)), (samples, n, 5))
        passes = x.sum(axis=2)
        none, every = (special.comb(count, k) / special.comb(5, k) for count in (5 - passes, passes))
        for name, truth, plain in (
            (f"pass@{k}(x)", 1 - special.beta(a, b + k) / special.beta(a, b), 1 - none),
            (f"pass^{k}(x)", special.beta(a + k, b) / special.beta(a, b), every),
        ):
            yield Trial(truth, estimated(name, outcomes={"x": x}, pass_at=[k]), textbook(plain))


def judged_rate(rng, samples):
    for labels, p, (kept, invented) in product((30, 100, 300), (0.5, 0.8, 0.95), ((0.98, 0.05), (0.9, 0.4))):
        human = flips(rng, p, (samples, 600))
        judge = flips(rng, np.where(human, kept, invented), human.shape)
        human[:, labels:] = np.nan
        pair = Judged(judge="judge", human="human")
        ours = estimated(
            "corrected(judge)",
            outcomes={"judge": judge, "human": np.nan_to_num(human, nan=ABSENT)},
            judged=[pair],
        )
        (mean, error), (bias, bias_error) = mean_and_error(judge[:, labels:]), mean_and_error(human - judge)
        yield Trial(p, ours, normal(mean + bias, np.hypot(error, bias_error)))


def expression(rng, samples):
    for n, (p, q), link in product((30, 100, 300), ((0.5, 0.5), (0.9, 0.8), (0.95, 0.95)), (-1, 0, 1)):
        draw = rng.random((samples, n))
        a, b = (draw < p) * 1.0, ({-1: 1 - draw, 0: rng.random(draw.shape), 1: draw}[link] < q) * 1.0
        both = pack(outcomes={"a": a, "b": b})
        figures = list(zip(estimates(both, "a"), estimates(both, "b"), strict=True))
        (mean_a, error_a), (mean_b, error_b) = mean_and_error(a), mean_and_error(b)
        lower = np.where((mean_a < mean_b)[:, None], a, b)
        for truth, operation, m, plain in (
            (p - q, arithmetic.subtract, 1, normal(mean_a - mean_b, np.hypot(error_a, error_b))),
            (min(p, q), arithmetic.minimum, 2, textbook(lower)),
        ):
            ours = [operation(*(limits_of(each.parameters, m) for each in pair)) for pair in figures]
            yield Trial(truth, np.array(ours), plain)


def missing_rows(rng, samples):
    causes = ((0.02, 0.02), (0.1, 0.1), (0, 0.3), (0.1, 0))
    for n, p, (of_passes, of_failures) in product(SIZES[2:], RATES[:4], causes):
        x = flips(rng, p, (samples, n))
        x[rng.random(x.shape) < np.where(x, of_passes, of_failures)] = np.nan
        yield Trial(p, estimated("x", outcomes={"x": x}), textbook(x))


SCENARIOS = {
    "Rate": rate,
    "Rate with replicates": rate_with_replicates,
    "Rate, unequal clusters": rate_with_unequal_clusters,
    "Bounded score": bounded_score,
    "High score with rare zeros": high_score_with_rare_zeros,
    "Score without a range": unbounded_score,
    "Paired rates": paired_rates,
    "Paired bounded scores": paired_bounded_scores,
    "Paired scores without a range": paired_unbounded_scores,
    "Unpaired rates": unpaired_rates,
    "Unpaired scores": unpaired_scores,
    "Ten paired rates at once": ten_paired_rates_at_once,
    "Worst stratum, n ≥ 30": worst_stratum,
    "Calibration error, n ≥ 30": calibration_error,
    "Brier score": brier_score,
    "pass@k and pass^k": pass_at_k_and_all_of_k,
    "Judged rate, 30 to 300 labels": judged_rate,
    "Expression, n ≥ 30": expression,
    "Missing rows, n ≥ 30": missing_rows,
    **class_scenarios.SCENARIOS,
    **average_scenarios.SCENARIOS,
}


def measure(name, samples):
    """For each grid point: our coverage, the textbook's, and our width over the textbook's."""
    trials = SCENARIOS[name](np.random.default_rng(list(name.encode())), samples)
    return np.array(
        [(coverage(t.truth, t.ours), coverage(t.truth, t.textbook), relative_width(t)) for t in trials]
    ).T


if __name__ == "__main__":
    print("| Figure | Grid points | Worst % | Mean % | Textbook worst % | Textbook mean % | Width |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in sys.argv[1:] or SCENARIOS:
        ours, theirs, widths = measure(name, 2000)
        shares = (f"{100 * share:.1f}" for share in (ours.min(), ours.mean(), theirs.min(), theirs.mean()))
        print("|", " | ".join([name, str(len(ours)), *shares, f"{np.median(widths):.2f}"]), "|", flush=True)
