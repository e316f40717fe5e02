"""The blotting questions."""

from typing import Any

from vialscope.authoring.generate.blots import agarose, densitometry, fingerprints, western
from vialscope.authoring.generate.blots.drawing import draw_gel, draw_strips
from vialscope.authoring.generate.kind import QuestionKind

KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("specific_band_size", western.sample_band_size, draw_gel, photograph=True),
    QuestionKind("normalised_peak_lane", western.sample_normalised_peak, draw_strips, photograph=True),
    QuestionKind("plasmid_size_from_gel", agarose.sample_plasmid_size, draw_gel, photograph=True),
    QuestionKind("lane_ranking", western.sample_lane_ranking, draw_gel, photograph=True),
    QuestionKind("normalised_fold_change", western.sample_fold_change, draw_strips, photograph=True),
    QuestionKind("colony_pcr_screen", agarose.sample_colony_screen, draw_gel, photograph=True),
)
EXPERT_KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("specific_band_fold_change", densitometry.sample_fold_change, draw_gel, photograph=True),
    QuestionKind("fingerprint_match", fingerprints.sample_match, draw_gel, photograph=True),
)
