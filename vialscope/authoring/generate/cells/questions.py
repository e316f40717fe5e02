"""The cell counting questions."""

from typing import Any

from vialscope.authoring.generate.cells import confluence, fluorescence, foci, haemocytometer, plates
from vialscope.authoring.generate.kind import QuestionKind

KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind(
        "nuclei_in_frame", fluorescence.sample_frame_count, fluorescence.draw_framed_field, photograph=True
    ),
    QuestionKind(
        "double_positive_cells",
        fluorescence.sample_double_positive,
        fluorescence.draw_reporter_field,
        photograph=True,
    ),
    QuestionKind("colony_titre", plates.sample_colony_titre, plates.draw_colony_plates, photograph=True),
    QuestionKind("plaque_titre", plates.sample_plaque_titre, plates.draw_plaque_wells, photograph=True),
    QuestionKind("confluence", confluence.sample_confluence, confluence.draw_monolayer, photograph=True),
)
EXPERT_KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind(
        "viable_cell_concentration",
        haemocytometer.sample_concentration,
        haemocytometer.draw_chamber,
        photograph=True,
    ),
    QuestionKind("foci_positive_nuclei", foci.sample_positive_nuclei, foci.draw_field, photograph=True),
)
