"""Mendelian questions about a pedigree. A genotype is the number of copies of the trait's allele."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import product

from numpy.random import Generator

from vialscope.authoring.generate.kind import Difficulty, Problem
from vialscope.authoring.generate.other.family import Pedigree, Person, grow_families
from vialscope.authoring.generate.sampling import pick

_ASSUMPTIONS = "Assume full penetrance and no new mutations."
_SIZES = {"easy": (3, 1), "medium": (4, 2), "hard": (5, 3)}  # children, and how many of them marry
_FOUNDER_ALLELE_FREQUENCY = 0.3


@dataclass(frozen=True)
class Mode:
    code: str
    name: str
    dominant: bool
    x_linked: bool

    def copies(self, male: bool) -> int:
        return 1 if self.x_linked and male else 2

    def shows(self, genotype: int, male: bool) -> bool:
        return genotype >= (1 if self.dominant else self.copies(male))


_MODES = _AD, _AR, _XD, _XR = (
    Mode("AD", "autosomal dominant", dominant=True, x_linked=False),
    Mode("AR", "autosomal recessive", dominant=False, x_linked=False),
    Mode("XD", "X-linked dominant", dominant=True, x_linked=True),
    Mode("XR", "X-linked recessive", dominant=False, x_linked=True),
)


def _gametes(genotype: int, copies: int) -> list[int]:
    return [1] * genotype + [0] * (copies - genotype)


@cache
def _offspring(x_linked: bool, father: int, mother: int, male: bool) -> tuple[int, ...]:
    """A child's genotypes, each as likely as the next."""
    paternal = [0] if x_linked and male else _gametes(father, 1 if x_linked else 2)
    return tuple(map(sum, product(paternal, _gametes(mother, 2))))


def _pass_on(rng: Generator, pedigree: Pedigree, mode: Mode) -> Pedigree:
    genotypes: dict[Person, int] = {}
    for sibship in pedigree.sibships:
        for parent in (sibship.father, sibship.mother):
            if parent not in genotypes:
                genotypes[parent] = rng.binomial(mode.copies(parent.male), _FOUNDER_ALLELE_FREQUENCY)
        for child in sibship.children:
            parents = genotypes[sibship.father], genotypes[sibship.mother]
            genotypes[child] = pick(rng, _offspring(mode.x_linked, *parents, child.male))
    return replace(pedigree, affected=frozenset(p for p, g in genotypes.items() if mode.shows(g, p.male)))


def _possible_genotypes(pedigree: Pedigree, mode: Mode) -> dict[Person, set[int]] | None:
    """None if the mode can't explain the pedigree. Local elimination is exact, as no relatives marry."""
    possible = {
        person: {
            genotype
            for genotype in range(mode.copies(person.male) + 1)
            if mode.shows(genotype, person.male) == (person in pedigree.affected)
        }
        for person in pedigree.people
    }
    for sibship in (*reversed(pedigree.sibships), *pedigree.sibships):
        members = (sibship.father, sibship.mother, *sibship.children)
        fits = []
        for father, mother in product(possible[sibship.father], possible[sibship.mother]):
            children = [
                possible[child].intersection(_offspring(mode.x_linked, father, mother, child.male))
                for child in sibship.children
            ]
            if all(children):
                fits.append([{father}, {mother}, *children])
        if not fits:
            return None
        for index, member in enumerate(members):
            possible[member] = set().union(*(fit[index] for fit in fits))
    return possible


def sample_modes(rng: Generator, difficulty: Difficulty) -> Problem[Pedigree]:
    # The answer comes first, since most pedigrees that chance makes fit the same few modes.
    wanted = pick(rng, [(_AR,), (_AD,), (_AD, _AR), (_AR, _XR), (_AD, _XD), (_AD, _AR, _XD)])
    while True:
        pedigree = _pass_on(rng, grow_families(rng, 1, *_SIZES[difficulty]), wanted[-1])
        in_the_bloodline = not pedigree.affected.isdisjoint(pedigree.sibships[0].children)
        if (
            in_the_bloodline
            and 2 <= len(pedigree.affected) <= 0.7 * len(pedigree.people)
            and all((_possible_genotypes(pedigree, mode) is not None) == (mode in wanted) for mode in _MODES)
        ):
            break
    options = ", ".join(f"{mode.code} ({mode.name})" for mode in _MODES)
    question = (
        f"Which of these modes of inheritance could produce this pedigree: {options}? {_ASSUMPTIONS} "
        "The allele may be common, so anyone who marries in may carry it. "
        "Answer with the code of every mode that can't be ruled out, separated by commas."
    )
    return Problem(pedigree, question, ", ".join(mode.code for mode in wanted))


def sample_carriers(rng: Generator, difficulty: Difficulty) -> Problem[Pedigree]:
    mode = pick(rng, [_AR, _XR])
    while True:
        pedigree = _pass_on(rng, grow_families(rng, 1, *_SIZES[difficulty]), mode)
        possible = _possible_genotypes(pedigree, mode) or {}
        carriers = [p for p in pedigree.people if p not in pedigree.affected and possible[p] == {1}]
        if 2 <= len(carriers) <= 8 and carriers[-1].generation > 0:
            break
    question = (
        f"The trait in this pedigree is {mode.name}. {_ASSUMPTIONS} Anyone who marries in may carry the "
        "allele. Which unaffected people are certain to be carriers? "
        "Answer with their labels as printed, separated by commas."
    )
    return Problem(pedigree, question, ", ".join(person.name for person in carriers))


def _recessive_histories(rng: Generator, pedigree: Pedigree) -> tuple[Pedigree, dict[Person, Fraction]]:
    """Mark affected people in each family, and give everyone's chance of passing the allele on."""
    affected: set[Person] = set()
    passes: dict[Person, Fraction] = {}
    for sibship in pedigree.sibships:
        parents = [sibship.father, sibship.mother]
        founders = sibship.father.generation == 0
        if founders and rng.random() < 0.35:
            affected.add(parent := pick(rng, parents))
            passes[parent] = Fraction(1)
        elif founders or rng.random() < 0.25:
            affected.add(pick(rng, sibship.children))
            passes |= {parent: Fraction(1, 2) for parent in parents if parent not in affected}
        father, mother = (passes.get(parent, Fraction(0)) for parent in parents)
        carrier_if_healthy = (father * (1 - mother) + mother * (1 - father)) / (1 - father * mother)
        for child in sibship.children:
            passes[child] = Fraction(1) if child in affected else carrier_if_healthy / 2
    return replace(pedigree, affected=frozenset(affected)), passes


def sample_risk(rng: Generator, difficulty: Difficulty) -> Problem[Pedigree]:
    children, married = {"easy": (2, 1), "medium": (3, 1), "hard": (3, 2)}[difficulty]
    couples: dict[Fraction, list[tuple[Person, Person]]] = {}
    while not couples:
        pedigree, passes = _recessive_histories(rng, grow_families(rng, 2, children, married))
        taken = {parent for each in pedigree.sibships for parent in (each.father, each.mother)}
        left, right = (
            [child for each in family for child in each.children if child not in taken | pedigree.affected]
            for family in (pedigree.sibships[: married + 1], pedigree.sibships[married + 1 :])
        )
        for first, second in product(left, right):
            if first.male != second.male:
                couples.setdefault(passes[first] * passes[second], []).append((first, second))
    risk = pick(rng, sorted(couples))
    first, second = pick(rng, couples[risk])
    question = (
        f"These two unrelated families have the same autosomal recessive disorder. {_ASSUMPTIONS} "
        "A person whose parents are not shown has no copy of the allele, unless they are affected or have "
        f"an affected child. If {first.name} and {second.name} have a child together, what is the "
        "probability that it is affected? Answer with a fraction in lowest terms."
    )
    return Problem(pedigree, question, str(risk))
