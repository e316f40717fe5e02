import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.grading import a_task, seeded
from vialscope.grader.extraction import extract, marked_answer
from vialscope.grader.scoring import LONGEST_CANDIDATE, score

CROPS = ("Rice", "Wheat", "Maize", "Barley")


def asked(kind):
    return a_task(question="", kind=kind, choices=CROPS).without_answer()


@pytest.mark.parametrize(
    ("response", "candidate"),
    [
        ("REASONING: two bands.\nANSWER: 2", "2"),
        ("answer: 2", "2"),
        ("\ufeffAnswer : 2\r\n", "2"),
        ("ANSWER: 1\nOn reflection,\nANSWER: 2", "2"),
        ("ANSWER:\n\n2", "2"),
        ("ANSWER: B,\nI", "B,\nI"),
        ("My final answer: 2", "2"),
        ("One answer: 1, and a better answer: 2", "2"),
        ("ANSWER: 2\nThat is my answer: final", "2\nThat is my answer: final"),
        ("  - ANSWER: 2, the answer: x", "2, the answer: x"),
        ("3. **ANSWER:** 2, the answer: x", "2, the answer: x"),
        ("**ANSWER:** 2", "2"),
        ("**ANSWER**: 2", "2"),
        ("**ANSWER: 2**", "2"),
        ("**ANSWER:** **2**", "2"),
        ("**ANSWER**: **2**", "2"),
        ("* **Final Answer:** 2", "2"),
        ("**Bands** are two, so answer: **2**", "2"),
        ("__ANSWER:__ 2", "2"),
        ("*ANSWER: HLA-A*02*", "HLA-A*02"),
        ("`ANSWER: 2`", "2"),
        ("```\nANSWER: 2\n```", "2"),
        ("```python\nx = 1\n```\nANSWER: ```2```", "2"),
        ("ANSWER:\n```text\nB, I\n```", "B, I"),
        ("ANSWER:\n```\nEcoRI\nBamHI\n```", "EcoRI\nBamHI"),
        ("ANSWER: ```EcoRI\n```", "EcoRI"),
        ("ANSWER: $2$", "2"),
        ("ANSWER: **$$2$$**", "2"),
        (r"ANSWER: \[ 2 \]", "2"),
        ("ANSWER: [Ca2+] > [Mg2+]", "[Ca2+] > [Mg2+]"),
        ("ANSWER: $a$ > $b$", "$a$ > $b$"),
        ("ANSWER: **B** and **I**", "**B** and **I**"),
        ("ANSWER: -2", "-2"),
        ("ANSWER: *", "*"),
        ("ANSWER: ***", "***"),
        ("ANSWER: 2\nCONFIDENCE: 4", "2\nCONFIDENCE: 4"),
        ("The answer is 2.", None),
        ("nonanswer: 2", None),
        ("ANSWER: 2\nANSWER:", None),
        ("", None),
    ],
)
def test_the_candidate_follows_the_last_marker(response, candidate):
    assert extract(response, asked("open"), confidence=False) == (candidate, None)


@pytest.mark.parametrize(
    ("response", "candidate", "confidence"),
    [
        ("ANSWER: 2\nCONFIDENCE: 4", "2", 4),
        ("**ANSWER:** 2\n\n**Confidence:** **5**.", "2", 5),
        ("**ANSWER: 2**\n**CONFIDENCE: 1**", "2", 1),
        ("```\nANSWER: 2\nCONFIDENCE: 3\n```", "2", 3),
        ("ANSWER: **2**\nCONFIDENCE:\n3", "2", 3),
        ("ANSWER: 2, CONFIDENCE: 4", "2", 4),
        ("ANSWER: 2 **CONFIDENCE:** 4", "2", 4),
        ("CONFIDENCE: 4\nANSWER: 2", "2", 4),
        ("ANSWER: 2\nCONFIDENCE: 1\nCONFIDENCE: 4", "2", 4),
        ("ANSWER: 95% confidence: 3-5\nCONFIDENCE: 4", "95% confidence: 3-5", 4),
        ("My confidence: low. ANSWER: 2", "2", None),
        ("ANSWER:\nCONFIDENCE: 4", None, 4),
        ("It is 2.\nCONFIDENCE: 4", None, 4),
        ("ANSWER: 2", "2", None),
        *((f"ANSWER: 2\nCONFIDENCE: {odd}", "2", None) for odd in ("0", "6", "4.5", "high", "45", "3-4", "")),
    ],
)
def test_confidence_is_read_and_leaves_the_candidate(response, candidate, confidence):
    assert extract(response, asked("open"), confidence=True) == (candidate, confidence)


def test_a_choice_count_or_box_needs_no_marker():
    assert extract("(B)", asked("choice"), confidence=False).candidate == "(B)"
    assert extract("11 spores\nCONFIDENCE: 3", asked("count"), confidence=True) == ("11 spores", 3)
    assert extract("  ", asked("box"), confidence=False).candidate is None


@pytest.mark.parametrize(
    ("kind", "ending", "short"),
    [
        ("choice", "The correct answer is (B).", "B"),
        ("count", "The total is 11.", "11"),
        ("box", "It lies at (10, 20, 30.5, 400).", "[10, 20, 30.5, 400]"),
    ],
)
def test_a_long_reply_is_kept_as_what_it_is_read_as(kind, ending, short):
    musing = "Rice and maize are among 2 or 3 things to weigh. " * 10
    assert extract(musing + ending, asked(kind), confidence=False).candidate == short
    assert extract(musing, asked(kind), confidence=False).candidate == musing.strip()


# Each would take minutes with a quadratic pattern.
@pytest.mark.parametrize(
    "unit",
    [" ", "\n", "*", "1", "1. ", "$", "`", "answer", "answer:", "**a", "confidence: ", "1, ", r"\text{"],
)
def test_a_megabyte_of_one_thing_is_got_through(unit):
    filler = unit * (1_000_000 // len(unit))
    assert extract(f"{filler}\nANSWER: 7", asked("open"), confidence=True).candidate == "7"
    assert len(extract(f"ANSWER: x{filler}y", asked("open"), confidence=True).candidate) <= len(filler) + 2


@pytest.mark.parametrize("unit", ["1", "1 ", "1,", "(", "A ", "> ", "no ", "total: ", r"\text{", "1+", "c1c"])
def test_the_longest_candidate_of_one_thing_is_got_through(unit):
    candidate = unit * (LONGEST_CANDIDATE // len(unit))
    for task in (
        a_task("B, I"),
        a_task("Wheat", kind="choice", choices=CROPS),
        a_task("4", kind="count"),
        a_task("[5, 5, 9, 9]", kind="box"),
    ):
        assert not score(task, candidate).correct


answers = st.text("ABab019 ,.>+-[]()", min_size=1).map(str.strip).filter(bool)
noise = st.lists(
    st.sampled_from(["ANSWER:", "answer: ", "\n", "**", "$", "```", "- ", "x ", "1.", "CONFIDENCE:"])
)


@seeded
@given(
    st.text() | noise.map("".join),
    st.sampled_from(["ANSWER: {}", "answer:{}", "- **Answer:** {}", "2) **ANSWER: {}**", "ANSWER: ${}$\n"]),
    answers,
)
def test_whatever_comes_first_the_last_line_gives_the_answer(before, form, answer):
    assert extract(f"{before}\n{form.format(answer)}", asked("open"), confidence=False).candidate == answer


@seeded
@given(st.text() | noise.map("".join), answers, st.integers(1, 5))
def test_asking_for_confidence_changes_no_candidate(before, answer, level):
    response = f"{before}\nANSWER: {answer}\nCONFIDENCE: {level}"
    assert extract(response, asked("open"), confidence=True) == (answer, level)


@seeded
@given(st.text() | noise.map("".join), st.sampled_from(["open", "choice", "count", "box"]), st.booleans())
def test_any_text_gives_a_trimmed_candidate_or_none(response, kind, confidence):
    candidate = extract(response, asked(kind), confidence=confidence).candidate
    assert candidate is None or candidate == candidate.strip() != ""


def test_a_draft_in_thinking_tags_is_no_answer():
    assert marked_answer("<think>\nANSWER: 3\n</think>\nIt is hard.") is None
    assert (
        extract("<think>\nANSWER: 3\n</think>\nIt is hard.", asked("open"), confidence=False).candidate
        is None
    )
    assert extract("<think>\nANSWER: 3", asked("count"), confidence=False).candidate is None
