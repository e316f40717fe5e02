"""Families of three generations, and the pedigree chart that shows them."""

from dataclasses import dataclass

from numpy.random import Generator
from PIL import Image, ImageDraw

from vialscope.authoring.generate.canvas import font
from vialscope.authoring.generate.sampling import between, pick_several

_NUMERALS = ("I", "II", "III")
_COLUMN, _ROW, _MARGIN, _HALF_SYMBOL = 76, 160, 70, 21
_LEGEND_HEIGHT = 70
_NARROWEST = 640
_OVERSAMPLE = 2  # Pillow doesn't smooth the edges of shapes


@dataclass(frozen=True)
class Person:
    generation: int  # from 0
    number: int  # from 1, left to right
    male: bool
    column: float

    @property
    def name(self) -> str:
        return f"{_NUMERALS[self.generation]}-{self.number}"


@dataclass(frozen=True)
class Sibship:
    father: Person
    mother: Person
    children: tuple[Person, ...]


@dataclass(frozen=True)
class Pedigree:
    sibships: tuple[Sibship, ...]  # a person is listed as a child before being listed as a parent
    affected: frozenset[Person] = frozenset()

    @property
    def people(self) -> list[Person]:
        everyone = {person for each in self.sibships for person in (each.father, each.mother, *each.children)}
        return sorted(everyone, key=lambda person: (person.generation, person.number))


def grow_families(rng: Generator, families: int, children: int, married: int) -> Pedigree:
    """Unrelated couples side by side, each with `children`, of whom `married` have children in turn."""
    numbered = [0, 0, 0]

    def person(generation: int, column: float, male: bool | None = None) -> Person:
        numbered[generation] += 1
        return Person(generation, numbered[generation], rng.random() < 0.5 if male is None else male, column)

    sibships: list[Sibship] = []
    free = 0.0  # the leftmost column not yet used
    for _ in range(families):
        siblings, households = [], []
        with_spouse = pick_several(rng, range(children), married)
        for index in range(children):
            if index not in with_spouse:
                siblings.append(person(1, free))
                free += 1
                continue
            width = between(rng, 2, 3)
            child = person(1, free + (width - 1) / 2 - 0.6)
            spouse = person(1, child.column + 1.2, not child.male)
            father, mother = (child, spouse) if child.male else (spouse, child)
            households.append(Sibship(father, mother, tuple(person(2, free + n) for n in range(width))))
            siblings.append(child)
            free += width + 0.3
        middle = (siblings[0].column + siblings[-1].column) / 2
        founders = person(0, middle - 0.6, male=True), person(0, middle + 0.6, male=False)
        sibships += [Sibship(*founders, tuple(siblings)), *households]
        free += 0.6
    return Pedigree(tuple(sibships))


def position(person: Person) -> tuple[float, float]:
    return _MARGIN + person.column * _COLUMN, _MARGIN + person.generation * _ROW


def draw_pedigree(pedigree: Pedigree) -> Image.Image:
    width = max(_NARROWEST, round(max(position(person)[0] for person in pedigree.people)) + _MARGIN)
    height = 2 * _MARGIN + 2 * _ROW + _LEGEND_HEIGHT
    page = Image.new("L", (width * _OVERSAMPLE, height * _OVERSAMPLE), "white")
    pen = ImageDraw.Draw(page)

    def scaled(*lengths: float) -> list[float]:
        return [length * _OVERSAMPLE for length in lengths]

    def line(*ends: float) -> None:
        pen.line(scaled(*ends), "black", 2 * _OVERSAMPLE)

    def symbol(x: float, y: float, half: float, male: bool, affected: bool) -> None:
        shape = pen.rectangle if male else pen.ellipse
        box = scaled(x - half, y - half, x + half, y + half)
        shape(box, "black" if affected else "white", "black", 2 * _OVERSAMPLE)

    def label(x: float, y: float, words: str, anchor: str) -> None:
        pen.text((x * _OVERSAMPLE, y * _OVERSAMPLE), words, "black", font(18 * _OVERSAMPLE), anchor)

    for sibship in pedigree.sibships:
        (father_x, y), (mother_x, _) = position(sibship.father), position(sibship.mother)
        middle, bar = (father_x + mother_x) / 2, y + 0.62 * _ROW
        columns = [position(child)[0] for child in sibship.children]
        line(father_x, y, mother_x, y)
        line(middle, y, middle, bar)
        line(columns[0], bar, columns[-1], bar)
        for x in columns:
            line(x, bar, x, y + _ROW)
    for person in pedigree.people:
        x, y = position(person)
        symbol(x, y, _HALF_SYMBOL, person.male, person in pedigree.affected)
        label(x, y + _HALF_SYMBOL + 9, person.name, "mt")
    for index, words in enumerate(("Male", "Female", "Affected male", "Affected female")):
        x = (45, 135, 245, 420)[index]
        symbol(x, height - 34, 10, male=index % 2 == 0, affected=index > 1)
        label(x + 18, height - 34, words, "lm")
    return page.reduce(_OVERSAMPLE)
