import json

import pytest

from tests.support.cli import vialscope
from tests.support.grading import a_field, a_task, add_attempt, stored
from tests.support.provider.script import Say, in_order
from tests.support.provider.server import MODELS
from vialscope.errors import InputError
from vialscope.grader.failure_modes.scheme_file import choose_scheme
from vialscope.records import Activity, ShownImage, Step
from vialscope.store.folder import open_run

MODES = [
    ("ocr-misread", "Misread by OCR", "OCR gave a wrong digit"),
    ("LANE", "LANE", "It took the wrong lane"),
]
CSV = "code,name,meaning\nocr-misread,Misread by OCR,OCR gave a wrong digit\nLANE,,It took the wrong lane\n"
ENTRIES = [{"code": code, "name": name, "description": meaning} for code, name, meaning in MODES]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("gels.csv", CSV),
        (
            "gels.csv",
            "\ufeff" + CSV.replace(",", ";").replace("\n", "\r\n").replace("code", "Code ") + ";;\r\n",
        ),
        ("gels.json", json.dumps(ENTRIES)),
        ("gels.toml", "".join(f'[[modes]]\ncode="{c}"\nname="{n}"\nmeaning="{m}"\n' for c, n, m in MODES)),
        ("gels.toml", "".join(f'[codes.{c}]\nname="{n}"\nmeaning="{m}"\n' for c, n, m in MODES)),
        ("gels.toml", "".join(f'[{c}]\nname="{n}"\nmeaning="{m}"\n' for c, n, m in MODES)),
    ],
)
def test_a_scheme_is_the_same_however_it_was_saved(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    scheme = choose_scheme(str(tmp_path / name))
    assert (scheme.name, list(scheme.modes)) == ("gels", MODES)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("gels.csv", CSV + "lane,,Again\n", "has the code LANE twice"),
        ("gels.csv", CSV + "SMEAR,Smear,\n", "line 4 has no meaning"),
        ("gels.csv", CSV + "a/b,,Slash\n", "a code may hold letters"),
        ("gels.csv", "code,meaning\nA,Only one\n", "must have from 2 to 50"),
        ("gels.toml", "A = ", "is not valid TOML"),
        ("gels.toml", 'codes = ["A", "B"]', "entry 1 has no code"),
        ("gels.pdf", "", "save it as one"),
    ],
)
def test_a_bad_scheme_is_refused_with_its_cause(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=words):
        choose_scheme(str(tmp_path / name))


@pytest.fixture
def run(tmp_path):
    with open_run(tmp_path / "run", "create") as store:
        images = stored(store.blobs, a_field(1, (9000, 144)))
        views = [ShownImage(rendered=images[0].rendered, task_image=0)]
        views += [
            ShownImage(rendered=stored(store.blobs, a_field(n, (40 + n, 40)))[0].rendered) for n in range(9)
        ]
        steps = [Step(kind="tool_result", images=[view]) for view in views]
        add_attempt(store, a_task(images=images), "5", arm="m:loop", steps=steps, activity=Activity(turns=11))
    vialscope("grade", tmp_path / "run", "--judge", "rules")
    (tmp_path / "vials.csv").write_text(CSV)
    return tmp_path / "run"


def classify(run, provider, code, *flags):
    provider.served.clear()
    provider.script = in_order(Say(json.dumps({"explanation": "It read 5 for 4.", "code": code})))
    with open_run(run) as store:
        before = len(store.labels())
    vialscope("classify", run, "--scheme", run.parent / "vials.csv", "-m", MODELS["anthropic"], *flags)
    asked = [request for request in provider.requests if not request.is_preflight]
    with open_run(run) as store:
        assert len(store.labels()) - before == len(asked)
    return asked


def counts(run):
    (arm,) = vialscope("report", run, "--format", "json").json()["arms"]
    return {modes["scheme"]: modes["counts"] for modes in arm["failure_modes"]}


def test_the_users_codes_are_asked_for_reported_by_name_and_redone_once_edited(run, provider):
    (request,) = classify(run, provider, "OCR-Misread")
    assert "- ocr-misread (Misread by OCR): OCR gave a wrong digit\n" in request.system
    assert ("ASSAY_COUNTING_ERROR" not in request.text, request.images) == (True, [])
    assert counts(run) == {"vials.csv": {"ocr-misread": 1}}
    assert "Misread by OCR" in vialscope("report", run, "--format", "markdown").out
    assert classify(run, provider, "LANE") == []
    (run.parent / "vials.csv").write_text(CSV + "SMEAR,,It took a smear for a band\n")
    assert len(classify(run, provider, "SMEAR")) == 1
    assert counts(run) == {"vials.csv": {"SMEAR": 1}}


def test_the_classifier_can_be_shown_the_image_and_the_last_views(run, provider):
    classify(run, provider, "LANE")
    (request,) = classify(run, provider, "LANE", "--images")
    whole, *views = (image.width for image in request.images)
    assert (1000 < whole <= 8000, views) == (True, [43, 44, 45, 46, 47, 48])
    assert "You don't see the image" not in request.system
    assert classify(run, provider, "LANE", "--images") == classify(run, provider, "LANE") == []
    assert "For 1 label the classifier saw the images" in vialscope("report", run, "--format", "markdown").out
