"""The questions of the domain `other`."""

from typing import Any

from vialscope.authoring.generate.kind import QuestionKind
from vialscope.authoring.generate.other import inheritance, strips, zones
from vialscope.authoring.generate.other.family import draw_pedigree

KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("pedigree_risk", inheritance.sample_risk, draw_pedigree),
    QuestionKind("zone_diameter", zones.sample_zone_diameter, zones.draw_plate, photograph=True),
    QuestionKind("pedigree_carriers", inheritance.sample_carriers, draw_pedigree),
    QuestionKind("lateral_flow_positives", strips.sample_positives, strips.draw_cassettes, photograph=True),
    QuestionKind("pedigree_modes", inheritance.sample_modes, draw_pedigree),
    QuestionKind(
        "zone_susceptibility", zones.sample_susceptibility, zones.draw_plate_with_breakpoints, photograph=True
    ),
)
