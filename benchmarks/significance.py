"""How often the report's tests and intervals are right, on simulated systems whose true F1 is known.

Run it with `python -m benchmarks.significance [--trials N]`.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from clinlab.report import statistics, uncertainty
from clinlab.report.uncertainty import CountsBySeed

ENTITIES = 4
"""The mean number in a document."""
DIFFICULTY, AFFINITY = 0.6, 0.3
"""Standard deviations in probits: of a document's effect on every system, and of its effect on one system."""
SEED_SPREADS = (0.0, 0.02, 0.05, 0.15, 0.4)


@dataclass(frozen=True)
class Design:
    first: range
    second: range | None
    """The second system's seeds; None if it is untrained."""
    correlation: float = 0.0
    """Between the effects that one seed has on the two systems."""
    seed_spread: float = 0.05
    """The standard deviation of a seed's effect, in probits."""
    documents: int = 100
    f1: float = 0.8
    gain: float = 0.0
    """How much higher the first system's true F1 is."""


DESIGNS = {
    "2 seeds, shared": Design(range(2), range(2)),
    "3 seeds, shared": Design(range(3), range(3)),
    "3 seeds, shared, effects correlated .8": Design(range(3), range(3), correlation=0.8),
    "3 and 3 other seeds": Design(range(3), range(3, 6)),
    "3 and 10 other seeds": Design(range(3), range(3, 13)),
    "3 of 10 seeds shared, correlated .8": Design(range(3), range(10), correlation=0.8),
    "3 seeds against an untrained system": Design(range(3), None),
    "3 seeds, shared, 20 documents": Design(range(3), range(3), documents=20),
    "3 seeds, shared, 1,000 documents": Design(range(3), range(3), documents=1000),
    "3 seeds, shared, F1 .95": Design(range(3), range(3), f1=0.95),
    "10 seeds, shared": Design(range(10), range(10)),
    "10 seeds, shared, effects correlated .8": Design(range(10), range(10), correlation=0.8),
    "10 and 10 other seeds": Design(range(10), range(10, 20)),
    "10 seeds against an untrained system": Design(range(10), None),
}


def simulate(design: Design, random: np.random.Generator) -> tuple[CountsBySeed, CountsBySeed]:
    """Two systems' counts on new documents, with new effects of their seeds.

    An entity is found where the sum of normal effects passes 0. Half of the others are missed, and half are answered
    wrongly, so the denominator of F1 varies too.
    """
    sizes = 1 + random.poisson(ENTITIES - 1, design.documents)
    difficulty = random.normal(0, DIFFICULTY, design.documents)
    common = random.normal(size=max(design.first.stop, design.second.stop if design.second else 0) + 1)

    def system(seeds: range, spread: float, f1: float) -> CountsBySeed:
        # F1 is 2r / (1 + r + (1 - r) / 2) at recall r. The scale keeps the mean recall where it is under any spread.
        level = ndtri(3 * f1 / (4 - f1)) * np.sqrt(1 + DIFFICULTY**2 + AFFINITY**2 + spread**2)
        own = random.normal(size=len(seeds))
        effects = spread * (np.sqrt(design.correlation) * common[seeds] + np.sqrt(1 - design.correlation) * own)
        chances = ndtr(level + effects[:, None] + difficulty + random.normal(0, AFFINITY, design.documents))
        found = random.binomial(sizes, chances)
        wrong = random.binomial(sizes - found, 0.5)
        return dict(zip(seeds, np.stack([2 * found, sizes + found + wrong], axis=1).astype(float), strict=True))

    first = system(design.first, design.seed_spread, design.f1 + design.gain)
    return first, system(design.second or range(1), design.seed_spread if design.second else 0, design.f1)


def trials(design: Design, count: int) -> list[tuple[CountsBySeed, CountsBySeed]]:
    random = np.random.default_rng(list(repr(design).encode()))
    return [simulate(design, random) for _ in range(count)]


def rejections(design: Design, count: int) -> float:
    """The share of comparisons with p under .05."""
    return float(np.mean(np.array(uncertainty.p_values(trials(design, count))) < 0.05))


def rejections_over_documents(design: Design, count: int) -> float:
    """The same for a test that averages the seeds and permutes the documents."""
    means = [tuple(np.mean(list(seeds.values()), axis=0) for seeds in pair) for pair in trials(design, count)]
    return float(np.mean(np.array(statistics.paired_tests(means)) < 0.05))


def coverage(design: Design, count: int) -> float:
    """The share of the first system's intervals that hold its true F1."""
    bounds = uncertainty.intervals([first for first, _ in trials(design, count)])
    return float(np.mean([low <= design.f1 + design.gain <= high for low, high in bounds]))


def tables(count: int) -> Iterator[str]:
    three, ten = DESIGNS["3 seeds, shared"], DESIGNS["10 seeds, shared"]
    alone = {
        name: design for name, design in DESIGNS.items() if design.first == design.second and not design.correlation
    }
    gains = {
        f"{len(design.first)} seeds, shared, F1 higher by {gain:.2f}": replace(design, gain=gain)
        for design in (three, ten)
        for gain in (0.05, 0.1)
    }
    parts = {
        "No true difference: p < .05": (rejections, DESIGNS),
        "No true difference, documents alone: p < .05": (
            rejections_over_documents,
            {"3 seeds": three, "10 seeds": ten},
        ),
        "A true difference: p < .05": (rejections, gains),
        "The interval holds the true F1": (coverage, {k.replace(", shared", ""): v for k, v in alone.items()}),
    }
    for title, (measure, designs) in parts.items():
        yield f"\n| {title} | {' | '.join(f'{spread:g}' for spread in SEED_SPREADS)} |"
        yield "|---" * (1 + len(SEED_SPREADS)) + "|"
        for name, design in designs.items():
            shares = [measure(replace(design, seed_spread=spread), count) for spread in SEED_SPREADS]
            yield f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.significance", description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=4000, help="for each figure")
    print("Columns are the standard deviation of a seed's effect, in probits.")
    for line in tables(parser.parse_args().trials):
        print(line, flush=True)
