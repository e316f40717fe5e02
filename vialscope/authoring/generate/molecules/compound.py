"""Compounds as a chain of substituted rings and linkers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from numpy.random import Generator

from vialscope.authoring.generate.molecules.fragments import END_RINGS, MIDDLE_RINGS
from vialscope.authoring.generate.sampling import pick, pick_several


@dataclass(frozen=True)
class Compound:
    rings: tuple[str, ...]
    linkers: tuple[str, ...]
    substituents: tuple[tuple[str, ...], ...]  # for each ring

    @property
    def smiles(self) -> str:
        rings = [
            _renumber(ring, 10 + 10 * index).format(*(_renumber(group, 80) for group in groups))
            for index, (ring, groups) in enumerate(zip(self.rings, self.substituents, strict=True))
        ]
        chain = rings[-1]
        for ring, linker in zip(rings[-2:0:-1], self.linkers[:0:-1], strict=True):
            chain = ring.replace("*", f"{linker}{chain}")
        # The first ring is joined by its first atom too, so the chain is a branch there.
        return f"{rings[0][:4]}({self.linkers[0]}{chain}){rings[0][4:]}"


def sample_compound(
    rng: Generator, ring_count: int, linkers: Sequence[str], substituents: Sequence[str]
) -> Compound:
    first, last = pick_several(rng, END_RINGS, 2)
    rings = (first, *pick_several(rng, MIDDLE_RINGS, ring_count - 2), last)
    groups = pick_several(rng, substituents, len(substituents))
    return Compound(
        rings,
        tuple(_choose_hands(rng, linker) for linker in pick_several(rng, linkers, ring_count - 1)),
        tuple(tuple(_choose_hands(rng, groups.pop()) for _ in range(ring.count("{}"))) for ring in rings),
    )


def _choose_hands(rng: Generator, piece: str) -> str:
    return re.sub(r"@\?", lambda _: pick(rng, ("@", "@@")), piece)


def _renumber(piece: str, offset: int) -> str:
    """Give a piece its own ring-closure numbers, as it may sit inside a ring that is still open."""
    return re.sub(r"(?<!H)\d", lambda digit: f"%{offset + int(digit[0])}", piece)
