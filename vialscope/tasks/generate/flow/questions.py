"""The flow cytometry questions."""

from typing import Any

from vialscope.tasks.generate.flow.drawing import draw_histograms, draw_layout
from vialscope.tasks.generate.flow.fmo import sample_fmo_correction
from vialscope.tasks.generate.flow.hierarchy import sample_yield
from vialscope.tasks.generate.flow.histograms import sample_brightness_ratio, sample_divisions
from vialscope.tasks.generate.kind import QuestionKind

KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("gating_yield", sample_yield, draw_layout),
    QuestionKind("dye_dilution_divisions", sample_divisions, draw_histograms),
    QuestionKind("fmo_correction", sample_fmo_correction, draw_layout),
    QuestionKind("peak_brightness_ratio", sample_brightness_ratio, draw_histograms),
)
