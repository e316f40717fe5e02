"""The flow cytometry questions."""

from typing import Any

from vialscope.authoring.generate.flow.bead_calibration import sample_share_above
from vialscope.authoring.generate.flow.drawing import draw_histograms, draw_plot_grid
from vialscope.authoring.generate.flow.fmo import sample_fmo_correction
from vialscope.authoring.generate.flow.hierarchy import sample_yield
from vialscope.authoring.generate.flow.histograms import sample_brightness_ratio, sample_divisions
from vialscope.authoring.generate.flow.rare_events import sample_specific_frequency
from vialscope.authoring.generate.kind import QuestionKind

KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("gating_yield", sample_yield, draw_plot_grid),
    QuestionKind("dye_dilution_divisions", sample_divisions, draw_histograms),
    QuestionKind("fmo_correction", sample_fmo_correction, draw_plot_grid),
    QuestionKind("peak_brightness_ratio", sample_brightness_ratio, draw_histograms),
)
EXPERT_KINDS: tuple[QuestionKind[Any], ...] = (
    QuestionKind("tetramer_frequency", sample_specific_frequency, draw_plot_grid),
    QuestionKind("share_above_antibody_level", sample_share_above, draw_histograms),
)
