import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.grading import CROPS, picked, seeded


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
