import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.grading import counted, seeded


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


@seeded
@given(st.integers(0, 10**7), st.integers(0, 10**7), st.sampled_from(["{}", "{:,} cells", "I count {}."]))
def test_any_count_gives_its_own_error(given, true, form):
    verdict = counted(form.format(given), str(true))
    assert (verdict.count_error, verdict.correct) == (given - true, given == true)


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
