"""The parts that vectors are built from, at their usual lengths, and the enzymes found in every freezer."""

from dataclasses import dataclass
from typing import Literal

Role = Literal["coding sequence", "promoter", "origin", "terminator"]


@dataclass(frozen=True)
class Part:
    name: str
    role: Role
    length: int


Cassette = tuple[Part, ...]  # parts that sit together on one strand, in the order transcribed


@dataclass(frozen=True)
class Host:
    promoters: tuple[Part, ...]
    terminator: Part
    cassettes: tuple[tuple[Cassette, ...], ...]  # alternatives for each further job, the most needed first


def _gene(name: str, length: int) -> Part:
    return Part(name, "coding sequence", length)


def _promoter(name: str, length: int) -> Part:
    return Part(f"{name} promoter", "promoter", length)


BACTERIAL_ORIGINS = (Part("pUC ori", "origin", 589), Part("p15A ori", "origin", 546))
BACTERIAL_MARKERS: tuple[Cassette, ...] = (
    (_promoter("AmpR", 105), _gene("AmpR", 861)),
    (_gene("KanR", 816),),
    (_promoter("cat", 103), _gene("CmR", 660)),
    (_gene("SmR", 792),),
)
_F1 = ((Part("f1 ori", "origin", 456),),)
_REPORTERS = ((_gene("EGFP", 720),), (_gene("mCherry", 711),), (_gene("NanoLuc", 516),))

HOSTS = (
    Host(
        (_promoter("araBAD", 285), _promoter("rhaB", 119), _promoter("phoA", 180)),
        Part("rrnB terminator", "terminator", 158),
        (
            ((_gene("lacI", 1083),), (_gene("araC", 879),), (_gene("TetR", 624),)),
            tuple((_promoter("rpsM", 210), *reporter) for reporter in _REPORTERS),
            _F1,
        ),
    ),
    Host(
        (_promoter("CMV", 584), _promoter("EFS", 212), _promoter("UbC", 400)),
        Part("bGH poly(A)", "terminator", 225),
        (
            tuple(
                (_promoter("SV40", 330), marker)
                for marker in (_gene("PuroR", 600), _gene("NeoR", 795), _gene("BSD", 399))
            ),
            tuple((_promoter("PGK", 500), *reporter) for reporter in _REPORTERS),
            _F1,
        ),
    ),
    Host(
        (_promoter("GAL1", 442), _promoter("TEF1", 408), _promoter("GAP", 644)),
        Part("CYC1 terminator", "terminator", 248),
        (
            tuple(
                (_promoter(name, promoter), _gene(name, gene), Part("CEN/ARS", "origin", 504))
                for name, promoter, gene in (("URA3", 216, 804), ("HIS3", 188, 660), ("TRP1", 281, 675))
            ),
            tuple((_promoter("ADH1", 397), *reporter) for reporter in _REPORTERS),
            _F1,
        ),
    ),
)

# Palindromic sites of six or eight bases. No two share a site, and none lies within another's.
ENZYMES = (
    *("AflII", "AgeI", "ApaI", "AvrII", "BamHI", "BglII", "EcoRI", "EcoRV", "HindIII", "KpnI", "MluI"),
    *("NcoI", "NdeI", "NheI", "NotI", "PstI", "PvuI", "SacI", "SalI", "SmaI", "SpeI", "SphI", "XbaI", "XhoI"),
)
