import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.grading import located, seeded


def test_a_box_is_read_as_models_write_it():
    replies = [
        *("[10, 20, 110, 120]", "(10,20,110,120)", "10 20 110 120", "[[10.0, 20.0, 110.0, 120.0]]"),
        "(10, 20), (110, 120)",
        "from (10, 20) to (110, 120)",
        "top-left (10, 20), bottom-right (110, 120)",
        "Box 1: [10, 20, 110, 120]",
        "[10 px, 20 px, 110 px, 120 px]",
        '["10", "20", "110", "120"]',
        '{"left": 10, "top": 20, "right": 110, "bottom": 120}',
        "[10, 20, 110, 120] (90% sure)",
        "(x1, y1, x2, y2) = (10, 20, 110, 120).",
        "x1=10, y1=20, x2=110, y2=120",
        "x1=10,y1=20,x2=110,y2=120",
        '{"ymin": 20, "xmin": 10, "ymax": 120, "xmax": 110}',
        '```json\n[{"bbox_2d": [10, 20, 110, 120], "label": "cell 1"}]\n```',
        "In the 640 x 480 image the cell is at [10, 20, 110, 120].",
        "First I tried [0, 0, 5, 5]. The answer is [10, 20, 110, 120].",
    ]
    assert [reply for reply in replies if located(reply).reading != "[10, 20, 110, 120]"] == []


def test_an_unclear_box_is_invalid():
    replies = [
        *(
            "[10, 20, 110]",
            "[10, 20, 110, 120, 5]",
            "[110, 120, 10, 20]",
            "[10, 20, 10, 120]",
            "top left",
            "",
        ),
        "[0.1, 0.2, 0.5, 0.6]",
        "[10, 20, 110, 120], [0, 0, 5, 5]",
        "[10, 20, 110, 120] or [0, 0, 5, 5]",
        "x=10, y=20, width=100, height=100",
        "[x, y, w, h] = [10, 20, 100, 100]",
        "[cx, cy, w, h] = [60, 70, 100, 100]",
        "xywh: [10, 20, 100, 100]",
        "[10%, 20%, 50%, 60%]",
        "x1=10%, y1=20%, x2=50.5%, y2=60%",
        "[ymin, xmin, ymax, xmax] = [20, 10, 120, 110]",
    ]
    assert [reply for reply in replies if located(reply).valid] == []
    assert located("top left").iou is None


@pytest.mark.parametrize(
    ("reply", "iou", "correct"),
    [
        ("[10, 20, 110, 120]", 1, True),
        ("[10, 20, 60, 120]", 0.5, True),
        ("[10, 20, 59, 120]", 0.49, False),
        ("[60, 70, 160, 170]", 2500 / 17500, False),
        ("[110, 20, 210, 120]", 0, False),
        ("[200, 200, 300, 300]", 0, False),
    ],
)
def test_a_box_is_right_from_half_overlap(reply, iou, correct):
    verdict = located(reply)
    assert (verdict.iou, verdict.correct) == (pytest.approx(iou), correct)


spans = st.lists(st.integers(0, 12), min_size=2, max_size=2, unique=True).map(sorted)


boxes = st.builds(lambda x, y: [x[0], y[0], x[1], y[1]], spans, spans)


@seeded
@given(boxes, boxes)
def test_iou_is_the_share_of_pixels_in_common(one, other):
    a, b = ({(x, y) for x in range(x1, x2) for y in range(y1, y2)} for x1, y1, x2, y2 in (one, other))
    assert located(str(one), str(other)).iou == pytest.approx(len(a & b) / len(a | b))


def test_a_box_with_a_remark_is_read_and_one_in_another_frame_is_not():
    assert located("[10, 20, 110, 120] (not the debris beside it)").iou == 1
    for reply in (
        "[10, 20, 110, 120] on a 0-1000 scale",
        "[top, left, bottom, right] = [10, 20, 110, 120]",
        "[10, 20, 110, 120] (x1, x2, y1, y2)",
        "Send the image, and I will give a box, for example [10, 20, 110, 120].",
    ):
        assert not located(reply).valid
