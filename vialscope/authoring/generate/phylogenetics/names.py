"""Tip labels. They name strains and genes, as a random tree of known species would contradict biology."""

from numpy.random import Generator

from vialscope.authoring.generate.sampling import between, pick, pick_several

COUNTRIES = ("Brazil", "Canada", "Chile", "Egypt", "Ghana", "Japan", "Kenya", "Nepal", "Peru", "Spain")
_GENERA = ("Bacillus", "Vibrio", "Frankia", "Nostoc", "Pantoea", "Fusarium", "Phoma")
_PLANTS = ("At", "Os", "Zm", "Gm", "Vv", "Pt", "Bd")
_GENE_FAMILIES = ("MYB", "WRKY", "NAC", "ERF", "MADS")
_ACCESSION_PREFIXES = ("AF", "AY", "EF", "FN", "KC", "KP", "KT", "KY", "MH", "MK", "MN", "MW")
_LETTERS = "ACDEFHKMNPRTWY"  # none that reads as a digit


def tip_names(rng: Generator, count: int, scale_bar: float) -> list[str]:
    """Of a sort that suits the divergence: virus isolates are close, the genes of a family far apart."""
    numbers = pick_several(rng, range(101, 1000), count)
    if scale_bar < 0.01:
        return [f"{pick(rng, COUNTRIES)}/{number}/{between(rng, 2019, 2023)}" for number in numbers]
    if scale_bar < 0.05:
        genus = pick(rng, _GENERA)
        return [f"{genus} sp. {pick(rng, _LETTERS)}{number}" for number in numbers]
    if scale_bar < 0.1:
        return [f"{pick(rng, _ACCESSION_PREFIXES)}{number}{between(rng, 100, 999)}" for number in numbers]
    family = pick(rng, _GENE_FAMILIES)
    return [f"{pick(rng, _PLANTS)}{family}{number}" for number in pick_several(rng, range(2, 99), count)]
