"""Rooted binary trees whose every branch is long enough to see."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from numpy.random import Generator

from vialscope.authoring.generate.phylogenetics.names import tip_names
from vialscope.authoring.generate.sampling import between, pick

# In pixels. A support value is written beside its node, so the next fork must leave room for it.
RECTANGULAR_SPAN = 660
CIRCULAR_SPAN = 250
_SHORTEST_BRANCH = 13
_SHORTEST_BRANCH_BESIDE_SUPPORT = 32
_SCALE_BARS = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)


@dataclass(frozen=True)
class Clade:
    length: float  # of the branch that leads here, in substitutions per site
    children: tuple["Clade", ...] = ()
    name: str = ""
    support: int | None = None

    @cached_property
    def tips(self) -> tuple[str, ...]:
        """In the order drawn."""
        return tuple(tip for child in self.children for tip in child.tips) or (self.name,)

    def walk(self) -> Iterator["Clade"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def lineage(self, tip: str) -> list["Clade"]:
        """From this node down to the tip, both included."""
        below = [child for child in self.children if tip in child.tips]
        return [self, *below[0].lineage(tip)] if below else [self]

    def distances_from(self, tip: str) -> dict[str, float]:
        """The patristic distance to each other tip."""
        distances: dict[str, float] = {}
        climbed = 0.0
        for node, parent in pairwise(reversed(self.lineage(tip))):
            climbed += node.length
            for sister in parent.children:
                if sister is not node:
                    distances.update(sister._tips_below(climbed))
        return distances

    def _tips_below(self, distance_so_far: float) -> Iterator[tuple[str, float]]:
        if not self.children:
            yield self.name, distance_so_far + self.length
        for child in self.children:
            yield from child._tips_below(distance_so_far + self.length)

    @cached_property
    def height(self) -> float:
        return max((child.length + child.height for child in self.children), default=0.0)


@dataclass(frozen=True)
class Tree:
    root: Clade
    circular: bool
    scale_bar: float  # in substitutions per site
    span: int  # in pixels, from the root to the farthest tip
    row_height: int = 26
    highlighted: frozenset[str] = frozenset()

    @property
    def pixels_per_unit(self) -> float:
        return self.span / self.root.height


def sample_tree(rng: Generator, tip_count: int, circular: bool, with_support: bool = False) -> Tree:
    scale_bar = pick(rng, _SCALE_BARS)
    span = CIRCULAR_SPAN if circular else RECTANGULAR_SPAN
    return random_tree(rng, tip_names(rng, tip_count, scale_bar), scale_bar, span, circular, with_support)


def random_tree(
    rng: Generator, names: list[str], scale_bar: float, span: int, circular: bool, with_support: bool
) -> Tree:
    shortest = _SHORTEST_BRANCH_BESIDE_SUPPORT if with_support else _SHORTEST_BRANCH
    while True:
        shape = _yule_shape(rng, names)
        lineages = [shape.lineage(tip)[1:] for tip in shape.tips]
        if shortest * max(map(len, lineages)) <= span / 2:
            break
    # Each branch gets the shortest length, then its share of what is left until a tip meets the edge.
    stretch = min((span - shortest * len(path)) / sum(node.length for node in path) for path in lineages)
    unit = scale_bar / (span * rng.uniform(0.2, 0.35) if circular else span * rng.uniform(0.13, 0.26))

    def finish(node: Clade) -> Clade:
        support = _support(rng, node.length) if with_support and node.children else None
        length = (shortest + stretch * node.length) * unit
        return Clade(length, tuple(map(finish, node.children)), node.name, support)

    return Tree(Clade(0.0, tuple(map(finish, shape.children))), circular, scale_bar, span)


def _yule_shape(rng: Generator, names: list[str]) -> Clade:
    """A tree whose lengths are only weights."""
    if len(names) == 1:
        return Clade(rng.gamma(1.6), name=names[0])
    split = between(rng, 1, len(names) - 1)
    return Clade(rng.gamma(1.1), (_yule_shape(rng, names[:split]), _yule_shape(rng, names[split:])))


def _support(rng: Generator, weight: float) -> int:
    """Longer branches are better supported, as in a real bootstrap."""
    return 100 - int(rng.exponential(16 / (0.25 + weight))) % 70
