import pytest

from tests.support.task_files import jsonl, table

ORGANS = ("root", "leaf", "stem")
LANES = ("Lanes 1, 2", "Lanes 2, 3", "Lane 4")


@pytest.mark.parametrize(
    ("written", "choices"),
    [
        ("1,000, 2,000, 3,000", ("1,000", "2,000", "3,000")),
        ("1,2,3", ("1", "2", "3")),
        ("Rice,Oat", ("Rice", "Oat")),
        ("[Wheat, Rice, Oat]", ("Wheat", "Rice", "Oat")),
        ("[1, 2, 3, 4], [5, 6, 7, 8]", ("[1, 2, 3, 4]", "[5, 6, 7, 8]")),
        ("Root (young, wet), Leaf", ("Root (young, wet)", "Leaf")),
    ],
)
def test_a_comma_inside_an_option_does_not_split_it(read, written, choices):
    (task,) = read("t.jsonl", jsonl({"choices": written, "answer": "B"})).tasks
    assert (task.choices, task.answer) == (choices, choices[1])


@pytest.mark.parametrize(
    "change", [{"choices": "1,5 2,5 3,5"}, {"choices": "100,200"}, {"distractors": "2,000"}]
)
def test_a_comma_that_may_be_a_number_s_own_is_refused(refusal, change):
    assert "separate them with |" in refusal("t.jsonl", jsonl({"answer": "B"} | change))


@pytest.mark.parametrize(
    "choices", ["A) Wheat|B) Rice", "A. Wheat, B. Rice", "(A) Wheat; (B) Rice", "Wheat|Rice"]
)
@pytest.mark.parametrize("answer", ["B", "Rice", "B. Rice", "(B) Rice"])
def test_options_and_answers_with_their_own_letters(read, choices, answer):
    (task,) = read("t.jsonl", jsonl({"choices": choices, "answer": answer})).tasks
    assert (task.choices, task.answer) == (("Wheat", "Rice"), "Rice")


def test_a_genus_is_not_a_letter_and_a_letter_must_agree_with_its_text(read, refusal):
    (task,) = read("t.jsonl", jsonl({"choices": "A. thaliana|B. napus", "answer": "B. napus"})).tasks
    assert (task.choices, task.answer) == (("A. thaliana", "B. napus"), "B. napus")
    assert read("t.jsonl", jsonl({"choices": "A:B|B:A", "answer": "B:A"})).tasks[0].choices == ("A:B", "B:A")
    assert "neither" in refusal("t.jsonl", jsonl({"choices": "Wheat|Rice", "answer": "A. Rice"}))


@pytest.mark.parametrize("headers", ["Choice 0,Choice 1,Choice 2,X", "option1,option2,option3,X", "A,B,C,X"])
def test_option_columns_are_one_unbroken_run(read, headers):
    found = read("t.csv", f"image,question,correct_index,{headers}\na.png,Q?,1,Oat,Rye,Rice,120\n")
    assert (found.tasks[0].choices, found.tasks[0].answer) == (("Oat", "Rye", "Rice"), "Rye")
    assert "columns not used: X" in found.warnings[0]


def test_an_option_that_names_letters_is_not_left_to_name_others(read, refusal):
    assert "names letters" in refusal("t.jsonl", jsonl({"choices": "Oat||Rye|Both A and C", "answer": "D"}))
    assert (
        read("t.jsonl", jsonl({"choices": "Oat|Rye|Both A and B|", "answer": "C"})).tasks[0].answer
        == "Both A and B"
    )


@pytest.mark.parametrize(
    ("written", "choices"),
    [
        ("{'A': 'root', 'B': 'leaf', 'C': 'stem'}", ORGANS),
        ('{ "a": "root", "(c)": "stem", "b": "leaf" }', ORGANS),
        ("{A: root, B: leaf, C: stem}", ORGANS),
        ("[np.str_('root'), np.str_('leaf'), np.str_('stem')]", ORGANS),
        ("[np.float64(1.50), np.int64(-2), nan]", ("1.50", "-2")),
        ("array(['root', 'leaf', 'stem'], dtype=object)", ORGANS),
        ("['root' 'leaf'\n 'stem']", ORGANS),
        ("[('A', 'root'), ('B', 'leaf'), ('C', 'stem')]", ORGANS),
        ("'Lanes 1, 2', 'Lanes 2, 3', 'Lane 4'", LANES),
        ("(1,2), (3,4)", ("(1,2)", "(3,4)")),
        ("0,5, 1,5", ("0,5", "1,5")),
        ("[True, False]", ("True", "False")),
        ("[10 20 30]", ("10", "20", "30")),
        ("('root', 'leaf', 'stem')", ORGANS),
        ('c("root", "leaf", "stem")', ORGANS),
        ("['A. root', 'B. leaf', 'C. stem']", ORGANS),
        ("A. root|B. leaf|C. stem", ORGANS),
        ("a) root b) leaf c) stem", ORGANS),
        ("A.root\nB.leaf\nC.stem", ORGANS),
        ("A - root; B - leaf; C - stem", ORGANS),
        ("A=root, B=leaf, C=stem", ORGANS),
        ("A:root|B:leaf|C:stem", ORGANS),
        ("A:T|B:G", ("A:T", "B:G")),
        ("Option A: root, Option B: leaf, Option C: stem", ORGANS),
        ("（A）root|（B）leaf|（C）stem", ORGANS),
        ("[“root”, “leaf”, “stem”]", ORGANS),
        ("root, leaf, or stem", ORGANS),
        ("A. root|B. leaf|None of the above", ("root", "leaf", "None of the above")),
        ("B) leaf|A) root|C) stem", ORGANS),
        ("A. Lanes 1, 2, B. Lanes 2, 3, C. Lane 4", LANES),
        ("(A) Lanes 1, 2 (B) Lanes 2, 3 (C) Lane 4", LANES),
        ("A) Gram+; rods, B) Gram-; cocci", ("Gram+; rods", "Gram-; cocci")),
        ("A. E. coli, B. C. elegans, C. S. aureus", ("E. coli", "C. elegans", "S. aureus")),
        ("A. thaliana, E. coli, B. napus", ("A. thaliana", "E. coli", "B. napus")),
        ("(R)-limonene, (S)-limonene", ("(R)-limonene", "(S)-limonene")),
    ],
)
def test_options_as_programs_and_people_write_them(read, written, choices):
    (task,) = read("t.csv", table({"options": written, "answer": "B"})).tasks
    assert (task.choices, task.answer) == (choices, choices[1])


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("Lanes 1, 2, Lanes 2, 3", "separate them with |"),
        ("Yes, it is, No, it is not", "separate them with |"),
        ("1. Oat, rye, 2. Rice", "separate them with |"),
        ("A) Oat, rye, C) Rice, B) Maize", "not in order"),
        ("['the 5' end', 'the 3' end']", "check its quotes"),
        ("A. Vitamin B. B. Vitamin C.", "separate them with |"),
        ("{0: 'root', 1: 'leaf'}", "keys are not letters"),
        ("[" * 500 + "'a'" + "]" * 500, "check its quotes"),
    ],
)
def test_options_that_could_be_split_in_two_ways_are_refused(refusal, written, cause):
    assert cause in refusal("t.csv", table({"options": written, "answer": "B"}))


@pytest.mark.parametrize(
    "last", ["None of the above", "all of these.", "Neither", "Both A and B", "A + B", "All are correct"]
)
def test_an_option_about_the_others_stays_last(read, last):
    rows = [{"question": f"{n}?", "answer": "Gram", "distractors": f"{last}|Giemsa"} for n in range(12)]
    tasks = read("t.csv", table(*rows)).tasks
    assert {task.choices for task in tasks} == {("Gram", "Giemsa", last), ("Giemsa", "Gram", last)}


def test_options_that_the_answer_names_by_letter_keep_their_order(read):
    wrong = "Gram|None of the above|Giemsa|Wright"
    rows = [{"question": f"{n}?", "answer": "Both A and B", "distractors": wrong} for n in range(8)]
    orders = {task.choices for task in read("t.csv", table(*rows)).tasks}
    assert orders == {("Gram", "Giemsa", "Wright", "Both A and B", "None of the above")}


@pytest.mark.parametrize(
    ("answer", "wrong", "choices"),
    [
        ("B. leaf", "A. root|C. stem", ORGANS),
        ("leaf", "A) root|B) stem", ORGANS),
        ("C. elegans", "A. thaliana|B. napus", ("A. thaliana", "C. elegans", "B. napus")),
    ],
)
def test_distractors_lose_their_letters_before_they_are_shuffled(read, answer, wrong, choices):
    (task,) = read("t.csv", table({"answer": answer, "distractors": wrong})).tasks
    assert (set(task.choices), task.answer) == (set(choices), choices[1])


def test_an_answer_finds_its_option_however_its_accents_and_spaces_are_stored(read):
    row = {"options": "Köhler light|dark field", "answer": "Ko\u0308hler\u00a0light", "lower": "１．５"}
    (task,) = read("t.csv", table(row)).tasks
    assert (task.answer, task.lower) == ("Köhler light", 1.5)
