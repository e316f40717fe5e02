import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.grading import a_task, seeded
from vialscope.grader.extraction import extract
from vialscope.grader.rules.scoring import score

CROPS = ("Rice", "Wheat", "Maize", "Barley")


def picked(reply, choices=CROPS):
    verdict = score(a_task(choices[1], kind="choice", choices=choices), reply)
    assert verdict.valid is (verdict.reading is not None)
    assert verdict.correct is (verdict.reading == choices[1])
    return verdict.reading


def counted(reply, answer="11", **fields):
    return score(a_task(answer, kind="count", **fields), reply)


def located(reply, answer="[10, 20, 110, 120]"):
    return score(a_task(answer, kind="box"), reply)


def test_a_choice_is_read_as_models_write_it():
    replies = [
        *("B", "b", "(B)", "B.", "B)", "[B]", "**B**", "Option B", r"\boxed{B}", "wheat", "Wheat."),
        *("B. Wheat", "(b) wheat", "B: Wheat", "B - Wheat", "Wheat (B)", "**B.** Wheat", "B\nWheat"),
        "The correct answer is (B).",
        "The answer is B",
        "The answer is:\nB. Wheat",
        "I choose B.",
        "I think it's B.",
        'The answer is "B".',
        "A leaf of wheat is shown.",
        "B, not C",
        "B. Wheat, because rice has no such stomata.",
        "B. Wheat\n\nRice and maize have other stomata.",
        "Rice (A) is unlikely, and so is maize.\n\nB",
        "A. Rice: no.\nC. Maize: no.\nSo the answer is B. Option D is wrong too.",
        "B. The stomata are dumbbell-shaped.",
    ]
    assert [reply for reply in replies if picked(reply) != "Wheat"] == []
    assert picked("A") == picked("A.") == picked("a") == "Rice"


def test_an_unclear_choice_is_invalid():
    replies = [
        *("E", "(E)", "", "Oats", "2", "B or C", "B, C", "B/C", "BC", "B and C", "Wheat or oats", "B?"),
        *("A. Wheat", "(B) Rice", "Not B", "It is not wheat.", "Buckwheat", "Wheat, rice", "E. Wheat"),
        "A. Rice\nB. Wheat\nC. Maize\nD. Barley",
        "The answer is B or C.",
        "The answer is B. The answer is C.",
        "The answer is B. Or maybe C.",
        "Wheat. Actually, it looks like rice.",
        "I cannot tell whether it is wheat.",
        "There is no wheat here.",
        "Anything but wheat",
        "Wheat is excluded.",
        "Unlike wheat, this has hairs.",
        "Oats, instead of wheat.",
        "Option B can be eliminated.",
        "Panel (A) is blurred.",
        "A plant is shown.",
        "Vitamin B is lacking.",
        "A. thaliana",
    ]
    assert [reply for reply in replies if picked(reply) is not None] == []


@pytest.mark.parametrize(
    ("choices", "reply", "option"),
    [
        (("E. coli", "B. cereus", "A. niger"), "A. niger", "A. niger"),
        (("E. coli", "B. cereus", "A. niger"), "A. E. coli", "E. coli"),
        (("E. coli", "B. cereus", "A. niger"), "It is A. niger.", "A. niger"),
        (("Leaf", "Leaf rust", "Root"), "It shows leaf rust.", "Leaf rust"),
        (("Leaf", "Leaf rust", "Root"), "leaf", "Leaf"),
        (("AA", "Aa", "aa"), "aa", "aa"),
        (("CD4+", "CD4-", "CD4"), "They are CD4-", "CD4-"),
        (("Yes", "No", "Not sure"), "Not sure", "Not sure"),
        (("Yes", "No"), "No.", "No"),
        (("Leaf or stem", "Root"), "It is a leaf or stem.", "Leaf or stem"),
        (("1", "11", "12", "2"), "There are 11 spores.", "11"),
        (("1", "11", "12", "2"), "2", "2"),
        (("1", "11", "12", "2"), "There are two spores.", "2"),
        (("1", "11", "12", "2"), "three", None),
        (("1", "0", "3", "2"), "There are no spores.", "0"),
        (("1", "11", "12", "2"), "B. 11", "11"),
        (("1", "11", "12", "2"), "A. 11", None),
        (("1", "11", "12", "2"), "A. 7", None),
        (("1", "11", "12", "2"), "1.2", None),
        (("1", "11", "12", "2"), "11-13", None),
        (("1", "11", "12", "2"), "There are 7 spores in 1 field.", None),
        (("[1, 2, 30, 40]", "[5, 6, 70, 80]"), "(5,6,70,80)", "[5, 6, 70, 80]"),
        (("[1, 2, 30, 40]", "[5, 6, 70, 80]"), "B. [5, 6, 70, 80]", "[5, 6, 70, 80]"),
        (("C", "A", "B"), "B", "A"),
        (("C", "A", "B"), "B. A", "A"),
    ],
)
def test_options_that_resemble_letters_or_each_other(choices, reply, option):
    assert picked(reply, choices) == option


def test_a_count_is_read_as_models_write_it():
    replies = [
        *("11", "11.", "11.0", "**11**", "11 spores", "eleven", "Eleven spores.", "about 11", "~11", "n=11"),
        "There are 11 spores in the image.",
        "11 CD4 cells at 40x",
        "There are 4 on the left and 7 on the right, for a total of 11.",
        "4 + 7 = 11",
        "Top: 4\nBottom: 7\nTotal: 11",
        "I see 4 in one place and 7 in another.\n11",
        "11 spores. Of these, 2 are broken.",
        '{"count": 11}',
        "There are 11 spores. They do not overlap, and each one is round.",
    ]
    assert [reply for reply in replies if not counted(reply).correct] == []
    assert counted("1,200").reading == "1200"
    assert counted("twenty-one").reading == "21"
    assert counted("one hundred").reading == "100"
    assert {counted(reply).reading for reply in ("0", "None", "zero", "There are no spores.")} == {"0"}


def test_an_unclear_count_is_invalid():
    replies = [
        *("10-12", "10 to 12", "10 or 11", "11.5", "-11", "11+", ">11", "at least 11", "more than 11", "11%"),
        *(
            "many",
            "",
            "No idea",
            "No",
            "not 11",
            "11?",
            "3, 8",
            "1 200",
            "11 ± 2",
            "9" * 5000,
            "1e999",
            "a few hundred",
        ),
        "4 on the left and 7 on the right",
        *("11/11", "1.000", "one third", "11 percent", "unknown (0)", "One sec."),
        "The total is 11 or 12.",
        "I can't count them in 1 image.",
        "No one can tell.",
        "Each one is a spore.",
        "Image 1 shows many spores.",
        "There are many cells, and one is purple.",
        "The scale bar is 10 µm.",
        "Too many to count at 40 x",
        "11 minimum",
        "<one whole number>",
        "There is no image attached.",
        "I see no image.",
        "No analysis possible",
        "No spores can be counted since it is blurred",
    ]
    assert [reply for reply in replies if counted(reply).valid] == []
    assert counted("many").count_error is None


def test_a_counts_error_is_read_minus_true_even_within_a_range():
    assert (counted("8").correct, counted("8").count_error) == (False, -3)
    inside = counted("12", lower=10, upper=12)
    assert (inside.correct, inside.count_error) == (True, 1)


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


@seeded
@given(
    st.permutations(CROPS),
    st.integers(0, 3),
    st.integers(0, 3),
    st.sampled_from(["{0}. {1}", "({0}) {1}", "The answer is {0}: {1}.", "{1} (option {0})"]),
)
def test_a_letter_and_a_text_must_name_the_same_option(choices, letter, text, form):
    reply = form.format("ABCD"[letter], choices[text])
    assert picked(reply, tuple(choices)) == (choices[text] if letter == text else None)


@seeded
@given(st.integers(0, 10**7), st.integers(0, 10**7), st.sampled_from(["{}", "{:,} cells", "I count {}."]))
def test_any_count_gives_its_own_error(given, true, form):
    verdict = counted(form.format(given), str(true))
    assert (verdict.count_error, verdict.correct) == (given - true, given == true)


spans = st.lists(st.integers(0, 12), min_size=2, max_size=2, unique=True).map(sorted)
boxes = st.builds(lambda x, y: [x[0], y[0], x[1], y[1]], spans, spans)


@seeded
@given(boxes, boxes)
def test_iou_is_the_share_of_pixels_in_common(one, other):
    a, b = ({(x, y) for x in range(x1, x2) for y in range(y1, y2)} for x1, y1, x2, y2 in (one, other))
    assert located(str(one), str(other)).iou == pytest.approx(len(a & b) / len(a | b))


@seeded
@given(st.text() | st.text("ABE(). ,-/^e019²٣\nor"))
def test_any_text_is_read_or_is_invalid_and_wrong(reply):
    picked(reply)
    for verdict in (counted(reply), located(reply)):
        assert verdict.valid is (verdict.reading is not None)
        assert verdict.valid or not verdict.correct


@pytest.mark.parametrize(
    "form",
    [
        *("<{}>", "<answer>{}</answer>", "<|begin_of_box|>{}<|end_of_box|>", "{}<|im_end|>"),
        '{{"answer": "{}"}}',
        "<think>Rice, or 10? Maybe [0, 0, 5, 5].</think>{}",
        "{}\nREASONING: Rice has 4, or maybe 5.",
        "{} (not counting the 2 at the edge)",
    ],
)
def test_what_a_model_wraps_its_answer_in_is_passed_over(form):
    assert picked(form.format("B")) == "Wheat"
    assert counted(form.format("11")).reading == "11"
    assert located(form.format("[10, 20, 110, 120]")).iou == 1


def test_no_objects_is_a_count_of_zero():
    replies = [
        'There are no objects of the class "Platelets" in this image.',
        "There is no platelet in this image.",
        "The image contains no platelets.",
        "No WBC is visible.",
        "No red blood cells.",
        "No spores are present in the image.",
        "None are visible.",
    ]
    assert [reply for reply in replies if counted(reply).reading != "0"] == []


def test_a_label_or_a_size_beside_a_count_is_not_a_second_count():
    assert counted("In this image 11 spores are visible.").reading == "11"
    assert counted("Image 1 shows 11 spores of 10 µm.").reading == "11"


COUNTS = {
    "4 (out of a total of 15 cells)": 4,
    "4 out of 15": 4,
    "4 of the 15 cells are blue.": 4,
    "Of the 15 cells, 4 are blue.": 4,
    "Out of 15 cells, four are blue.": 4,
    "3 wells with more than 10 colonies": 3,
    "3 wells have at least 10 colonies.": 3,
    "There are 3 wells with 10 or more colonies.": 3,
    "6 cells larger than 10 µm": 6,
    "4 bands in lane 2": 4,
    "7 (3 on the left, 4 on the right)": 7,
    "7 - three on the left and four on the right": 7,
    "7—three left, four right": 7,
    "7, not 8": 7,
    "14 - 3 = 11": 11,
    "4: lanes 1, 2, 5, 7": 4,
    "I count 4 mitotic figures among 120 nuclei.": 4,
    "4 platelets are visible, along with many red cells.": 4,
    "7\n\nI counted 3 on the left and 4 on the right.": 7,
    "7\nEXPLANATION: 3 or maybe 4 are on the left.": 7,
    "7 (a guess, as I cannot see the image)": 7,
    "7 spores, though some are faint": 7,
    "one hundred and eleven": 111,
    "two hundred five": 205,
    "Two thousand five hundred twenty-one cells": 2521,
    "None of the 15": 0,
    "None (15 are white)": 0,
    "[7]": 7,
    "7!": 7,
    "Platelets: 7": 7,
    "The number of platelets in the image is 7.": 7,
    "I count approximately seven spores.": 7,
    "The plate holds a total of 18 colonies.": 18,
    "Two lanes show a band. The total number of lanes is 6. So the answer to your question is 2.": 2,
    "1. Find the plate\n2. Look at it\n3. Count\nThere are 9 colonies.": 9,
    "A total of 11: 4 on the left and 7 on the right.": 11,
    "0 (none of the 12 cells is infected)": 0,
}
NO_COUNTS = [
    "Please upload the picture one more time.",
    "Upload the picture 1 more time.",
    "The picture is too blurred to count, so I suggest that two people check it.",
    "I suggest that 2 people check it.",
    "The plate holds a total of 18 colonies. Of these, 5 are blue.",
    "18 colonies, of which 5 are blue",
    "Two lanes show a band. The total number of lanes on the gel is 6.",
    "One moment.",
    "Let me count them one by one.",
    "There are two ways to count these.",
    "I have two questions first.",
    "A smear usually has 7 platelets a field.",
    "Error 404",
    "This is a 96-well plate.",
    "I need an image of 300 dpi.",
    "The cells lie in two clusters.",
    "0 (no image was provided)",
    "4 (or 5)",
    "4 (possibly 5)",
    "4, maybe 5",
    "4 (at least)",
    "4 - 5",
    "4 red, 7 white",
    "4 red\n7 white",
    "4 cells. On closer inspection there are 5.",
    "4. Wait, no.",
    "3 clear cells and more than 10 faint ones",
    "2 lanes with 3 bands each",
    "About 5 per field",
    "1. Find the plate\n2. Count the colonies",
    "No thanks",
    "The image shows one blood smear.",
    "First, I count 3 on the left.",
    "I have counted 30 so far",
]


@pytest.mark.parametrize(("reply", "count"), [*COUNTS.items(), *((reply, None) for reply in NO_COUNTS)])
def test_only_the_number_that_is_offered_as_the_count_is_read(reply, count):
    assert counted(reply).reading == (None if count is None else str(count))


@pytest.mark.parametrize(
    "reply",
    ["There are 5 blue and 13 white colonies, for a total of 18.", "18 colonies. Of these, 5 are blue."],
)
def test_a_total_is_no_answer_to_a_question_about_a_part(reply):
    assert counted(reply, question="How many colonies are there?").reading == "18"
    assert not counted(reply, question="How many blue colonies are there?").valid


def test_a_count_of_another_kind_is_no_answer():
    def reading(reply):
        return counted(reply, question="How many blue colonies are there?").reading

    others = [
        "I see 15 white colonies.",
        "There are 15 colonies, and some are blue.",
        "I see 15 colonies. None are blue.",
    ]
    assert [reply for reply in others if reading(reply)] == []
    assert {reading(reply) for reply in ("4 colonies", "4 blue colonies, and many white ones")} == {"4"}


YES_NO = ("Yes", "No")
CELLS = ("Neutrophil", "Lymphocyte", "Monocyte", "Eosinophil")
REGROWS = ("Yes, it regrows", "No, will not regrow")


@pytest.mark.parametrize(
    ("choices", "reply", "option"),
    [
        *(
            (YES_NO, reply, None)
            for reply in (
                *("No idea", "No clue.", "There is no way to tell", "I have no access to the image."),
                *("No image was provided.", "No, I cannot see the image.", "Yes and no", "No doubt"),
                *("Yes, I can help. Please upload the image.", "Yes/No", "No comment", "No one knows"),
            )
        ),
        (YES_NO, "No, it does not regrow.", "No"),
        (YES_NO, "No it is gone", "No"),
        (YES_NO, "Yes, there is no doubt.", "Yes"),
        (YES_NO, "The answer is no.", "No"),
        (YES_NO, "B. No", "No"),
        (YES_NO, "A. No", None),
        (("Left", "Right"), "The right answer needs a ladder.", None),
        (("Left", "Right"), "It is on the right.", "Right"),
        (("High", "Low"), "The image has low resolution.", None),
        (("Both", "None"), "None of the options fit", None),
        (CELLS, "B (not a monocyte)", "Lymphocyte"),
        (CELLS, "D - the granules rule out the others", "Eosinophil"),
        (CELLS, "D—the granules rule out a monocyte", "Eosinophil"),
        (CELLS, "B because it is smaller than a monocyte", "Lymphocyte"),
        (CELLS, "B) Lymphocyte, perhaps resting", "Lymphocyte"),
        (CELLS, "B (a guess, since I can't see the image)", "Lymphocyte"),
        (CELLS, "Lymphocyte (not a monocyte)", "Lymphocyte"),
        (CELLS, "The answer is B (not C).", "Lymphocyte"),
        (CELLS, "B (monocyte)", None),
        (CELLS, "B - it is a monocyte", None),
        (CELLS, "B (or C)", None),
        (CELLS, "B, but C is possible", None),
        (CELLS, "B - could be a monocyte", None),
        (CELLS, "A - incorrect", None),
        (CELLS, "A) Neutrophil is ruled out", None),
        (CELLS, "A: I can't tell", None),
        (CELLS, "A. Neutrophil: lobed\nB. Lymphocyte: round", None),
        (CELLS, "Neutrophil: lobed. Lymphocyte: round.", None),
        (CELLS, "The cell is smaller than a monocyte.", None),
        (CELLS, "A monocyte would be larger.", None),
        (CELLS, "A tempting answer is C, but look at the nucleus.", None),
        *(
            (CELLS, reply, None)
            for reply in (
                *("Basophil, which resembles an eosinophil", "The cell next to the monocyte is blurred."),
                *("A monocyte has a kidney-shaped nucleus.", "Let me consider option A.", "B is out."),
                *("I reject option B.", "The least likely is D."),
            )
        ),
        *(
            (CELLS, reply, "Monocyte")
            for reply in (
                *("This appears to be a monocyte.", "The image shows a monocyte with a folded nucleus."),
                *(
                    "C is correct.",
                    "My choice: C",
                    "Probably C",
                    "Option C best fits.",
                    "Monocytes",
                    "Mature monocyte",
                    "A monocyte is shown.",
                    "Most likely a monocyte",
                    "It is a large monocyte.",
                ),
                *("The nucleus is folded, which is typical of a monocyte.", "I would go with option C"),
            )
        ),
        *(
            (YES_NO, reply, None)
            for reply in ("Yes, let me take a look.", "Oh no, the image failed to load.")
        ),
        *(
            (("2", "3", "4", "5"), reply, None)
            for reply in (
                ">3",
                "over 3",
                "3%",
                "3 million",
                "Option 3",
                "Lane 3 is blurred.",
                "See figure 2.",
            )
        ),
        *((("1.5 kb", "5 kb"), reply, None) for reply in ("below 5 kb", "1 to 5 kb", "3 kb, near 5 kb")),
        (CELLS, "N/A", None),
        (CELLS, "B (80%) or C (20%)", None),
        (CELLS, "(A) is tempting", None),
        (CELLS, "Answer B", "Lymphocyte"),
        (CELLS, "B\n\nA. Neutrophils have lobes.\nC. Monocytes are larger.", "Lymphocyte"),
        (YES_NO, "Yes, I can see the image. It does not regrow.", None),
        (REGROWS, "The answer is (B) No, it will not regrow.", "No, will not regrow"),
        (REGROWS, "(A) No, it will not regrow.", None),
        (("2", "3", "4", "5"), "3.0", "3"),
        (("2", "3", "4", "5"), "3.5", None),
        (("1.5 kb", "3 kb"), "1.50", "1.5 kb"),
        (("1.5 kb", "3 kb"), "3 bp", None),
        (("1-5", "6-10"), "6", None),
    ],
)
def test_an_option_is_picked_only_by_a_reply_that_means_it(choices, reply, option):
    assert picked(reply, choices) == option


@pytest.mark.parametrize(
    ("reference", "reply", "correct"),
    [
        *(
            ("42", reply, True)
            for reply in ("[42]", "42!", "(42.0)", '{"answer": "42"}', "The answer is 42.")
        ),
        ("Lane 4", "[Lane 4]", True),
        *(("42", reply, True) for reply in ("[[42]]", "【42】", "= 42", "42\n\nThe ladder gives the size.")),
        ("42", "42\n\nIt could also be 43.", False),
        ("42", "[41]", False),
        ("42", "[42] or [43]", False),
        ("42", "The answer is not 42", False),
        ("[Ca2+] > [Mg2+]", "[Mg2+] > [Ca2+]", False),
    ],
)
def test_an_open_answer_is_read_inside_its_wrapping(reference, reply, correct):
    assert score(a_task(reference), reply).correct is correct


def test_a_box_with_a_remark_is_read_and_one_in_another_frame_is_not():
    assert located("[10, 20, 110, 120] (not the debris beside it)").iou == 1
    for reply in (
        "[10, 20, 110, 120] on a 0-1000 scale",
        "[top, left, bottom, right] = [10, 20, 110, 120]",
        "[10, 20, 110, 120] (x1, x2, y1, y2)",
        "Send the image, and I will give a box, for example [10, 20, 110, 120].",
    ):
        assert not located(reply).valid


def test_a_draft_in_thinking_tags_is_no_answer():
    assert extract("<think>\nANSWER: 3\n</think>\nIt is hard.", "open", confidence=False).candidate is None
    assert extract("<think>\nANSWER: 3", "count", confidence=False).candidate is None
