"""The questions of the domain `other`."""

from typing import Any

from vialscope.authoring.generate.kind import QuestionKind
from vialscope.authoring.generate.other import elisa, inheritance, roots, strips, zones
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
EXPERT_KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("elisa_positives", elisa.sample_positives, elisa.draw_plate, photograph=True),
    QuestionKind("mean_root_length", roots.sample_mean_length, roots.draw_seedlings, photograph=True),
)
