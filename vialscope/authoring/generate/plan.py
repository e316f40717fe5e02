"""Which tasks a set holds. Each has its own seed, so none depends on another or on who draws it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from vialscope.authoring.generate.domains import DOMAINS, Domain
from vialscope.authoring.generate.kind import Difficulty, Problem, QuestionKind


@dataclass(frozen=True)
class Recipe:
    """All that is needed to make one task."""

    id: str
    domain: Domain
    kind_name: str
    difficulty: Difficulty
    seed: int
    number: int  # within its domain, from 1

    @property
    def kind(self) -> QuestionKind[Any]:
        return next(kind for kind in self.domain.kinds(self.difficulty) if kind.name == self.kind_name)

    def sample(self) -> Problem[Any]:
        stream = zlib.crc32(f"{self.kind_name} {self.difficulty}".encode())
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(stream, self.number)))
        return self.kind.sample(rng, self.difficulty)


def quotas(count: int, domains: Sequence[Domain]) -> dict[Domain, int]:
    """Share out `count` by largest remainder. Ties go to the domain that the benchmark lists first."""
    chosen = [domain for domain in DOMAINS if domain in domains]
    total = sum(domain.share for domain in chosen)
    shares = {domain: count * domain.share // total for domain in chosen}
    by_remainder = sorted(chosen, key=lambda domain: -(count * domain.share % total))
    for domain in by_remainder[: count - sum(shares.values())]:
        shares[domain] += 1
    return shares


def plan(count: int, seed: int, domains: Sequence[Domain], difficulty: Difficulty) -> list[Recipe]:
    """Kinds take turns within a domain, and domains are interleaved, so the first N are a fair sample."""
    shares = quotas(count, domains)
    recipes = []
    for domain, quota in shares.items():
        kinds = domain.kinds(difficulty)
        for number in range(1, quota + 1):
            kind = kinds[(seed + number) % len(kinds)]
            # Different tasks never share an id, so sets can be joined, and a larger set extends a run.
            task_id = f"{domain.name.replace(' ', '-')}-{difficulty}-s{seed}-{number:04d}"
            recipes.append(Recipe(task_id, domain, kind.name, difficulty, seed, number))
    return sorted(recipes, key=lambda recipe: Fraction(2 * recipe.number - 1, shares[recipe.domain]))
