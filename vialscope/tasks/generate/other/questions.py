"""The questions of the domain `other`."""

from typing import Any

from vialscope.tasks.generate.kind import QuestionKind
from vialscope.tasks.generate.other import zones

KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("zone-diameter", zones.sample_zone_diameter, zones.draw_plate, photograph=True),
    QuestionKind(
        "zone-susceptibility", zones.sample_susceptibility, zones.draw_plate_with_breakpoints, photograph=True
    ),
)
