"""Names that matplotlib's own font can't draw."""

import io
import warnings

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure

from vialscope.analysis.figures import fonts


def font_with(characters, path):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((1000, 0))
    pen.closePath()
    names, builder = [".notdef", "shape"], FontBuilder(1000)
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "shape"))
    builder.setupGlyf(dict.fromkeys(names, pen.glyph()))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Test Han", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


@pytest.fixture
def one_installed_font(tmp_path, monkeypatch):
    installed = [font_with("细胞", tmp_path / "han.ttf")]
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: installed)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", list(font_manager.fontManager.ttflist))
    for cached in (fonts._installed_fonts, fonts._families_with):
        monkeypatch.setattr(fonts, cached.__name__, cached.__wrapped__)


def test_an_installed_font_is_used_and_what_none_has_is_spelled_out(one_installed_font):
    figure = Figure()
    text = figure.text(0, 0, "细胞计 counts")

    lacking = fonts.use_installed_fonts(figure)
    fonts.spell_out(figure, lacking)

    assert text.get_text() == "细胞\\u8ba1 counts"
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")  # which matplotlib gives for each empty box
        figure.savefig(io.BytesIO(), format="png")
