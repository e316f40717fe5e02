"""The LaTeX, compiled."""

import re
import subprocess

import pytest

from tests.support.cli import vialscope
from tests.support.example_runs import example_run
from tests.support.runs import building

ODD_NAME = r"50% R&D_x #1 $y {z} ~^\input{a} <b>|--[*] µm ü λ 细胞 😀"


@pytest.mark.latex
@pytest.mark.parametrize("alone", [True, False])
def test_the_latex_compiles_alone_and_in_a_paper_and_fits_the_page(tmp_path, alone):
    folder = example_run(tmp_path / "run", tasks=8, k=2, steps=False)
    with building(folder) as run:
        run.attempt(run.arm("direct", label=f"[{ODD_NAME}"), run.task("odd", domain="*\u202e\\&"))
    vialscope("report", folder, "-o", tmp_path / "tables.tex")
    text = (tmp_path / "tables.tex").read_text(encoding="ascii")
    assert text.index("tab:models") < text.index("tab:arms")
    assert r"50\% R\&D\_x \#1 \$y \{z\}" in text
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage[margin=1in]{geometry}\usepackage{booktabs}"
        r"\begin{document}\input{tables}\typeout{the paper goes on}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", name := "tables" if alone else "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    log = (tmp_path / f"{name}.log").read_text(errors="replace")
    assert done.returncode == 0, log
    assert alone or "the paper goes on" in log
    assert not re.findall(r"Overfull \\hbox \(\d\d+\.|Float too large", log)
