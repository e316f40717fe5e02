import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.grading import a_task, seeded
from vialscope.grader.scoring import score


def passes(candidate, reference, question="What does the figure show?", **fields):
    return score(a_task(reference, question, **fields), candidate).correct


@pytest.mark.parametrize(
    ("candidate", "reference", "correct"),
    [
        ("1.2e3", "1,200", True),
        ("5", "6", False),
        ("2585.6", "2585.7", False),
        ("3e6", "2e6", False),
        ("48", "50", False),
        ("55", "55 kDa", True),
        ("I, B, B", "B, I", True),
        ("I", "B, I", False),
        ("B, I, K", "B, I", False),
        ("leukocyte", "neutrophil", False),
        ("upregulated", "downregulated", False),
        ("5 or 6", "5", False),
        ("can't tell", "5", False),
        ("", "5", False),
    ],
)
def test_the_protocols_table(candidate, reference, correct):
    assert passes(candidate, reference) is correct


SAME = {
    "1,200": [
        "1200",
        "1 200",
        "1200.0",
        "1.2 × 10³",
        r"$1.2 \times 10^{3}$",
        "~1200",
        r"\boxed{1200}",
        "1200.",
    ],
    "4": ["four", "**4**", "+4", "Lane 4", "about 4"],
    "2e6": ["2 million", "2,000,000", "2x10^6"],
    "-0.5": ["−.5", "-1/2", "-5 × 10⁻¹"],
    "1/4": ["0.25", "25%", "¼", r"\frac{1}{4}"],
    "25%": ["25", "25 percent", "1/4"],
    "55 kDa": ["55kDa", "55 KDA", "55,000 Da", "55 kD"],
    "1.2 kb": ["1200 bp", "1.2"],
    "5 µm": ["5 um", "5 μm", "5 microns"],
    "12.5 ng/µL": ["12.5", "12.5 ng/uL", "12.5 µg per mL"],
    "2e6 CFU/mL": ["2,000,000", "2000 CFU/µL"],
    "37 °C": ["37", "37°C"],
    "24 h": ["24", "24 hours"],
    "Ca2+": ["Ca²⁺", "<Ca2+>"],
    "C6H12O6": ["C_{6}H_{12}O_{6}", "C₆H₁₂O₆"],
    "alpha-tubulin": ["α-tubulin"],
    "R": ["(R)"],
    "E. coli, B. cereus": ["*B. cereus*, *E. coli*"],
    "Lane 3": ["3", "lane #3", "LANE3"],
    "IL-6": ["il6", "IL 6", "IL–6", '"IL-6"'],
    "II-3": ["II3", "ii-3", "Individual II-3"],
    "3-4": ["3 – 4", "3 to 4"],
    "No": ["NO", "no."],
    "Aa": ["Aa."],
    "the nucleus": ["Nucleus"],
    "autosomal recessive": ["Autosomal-recessive"],
    "EcoRI, BamHI": ["BamHI and EcoRI", "bamhi;ecori", "- BamHI\n- EcoRI", "{BamHI, EcoRI}"],
    "2, 4": ["Lanes 4 and 2", "4,2", "lane 2, lane 4"],
    "1200 bp, 300 bp": ["300, 1,200", "0.3 kb and 1.2 kb", "1200,300"],
    "500, 500, 900": ["900, 500, 500"],
    "A > B > C": ["a>b>c", "C < B < A", "A, B, C", "A → B → C", "Sample A > Sample B > Sample C"],
    "A > B = C": ["A > C = B"],
    "[Ca2+] > [Mg2+]": ["[Mg2+] < [Ca2+]"],
}
DIFFERENT = {
    "1,200": ["1.200", "1, 200", "12e3", "1200 million", "1200k", "1200.4"],
    "4": ["-4", "not 4", ">4", "4+", "at least 4", "4 or more", "4-5", "4, 5", "4?", "4 ± 1", "44", "4th"],
    "103": ["10³"],
    "5.5": ["1½", "5,5"],
    "12": ["1 2"],
    "34": ["3-4"],
    "55 kDa": ["55 Da", "55 bp", "55 kDa or more"],
    "5 mM": ["5 mm", "5 µM", "5 M"],
    "12.5 ng/µL": ["12.5 ng/mL", "12.5 ng"],
    "1,2,4-trimethylbenzene": ["2,1,4-trimethylbenzene", "1,1,2,4-trimethylbenzene"],
    "3 higher": ["3 lower", "3"],
    "3' end": ["3", "5' end"],
    "2B": ["2", "2A"],
    "Lane 3": ["Band 3", "Lane 30", "not lane 3"],
    "Aa": ["AA", "aa"],
    "Co": ["CO"],
    "c1ccccc1": ["C1CCCCC1"],
    "CD4-CD8+": ["CD4+CD8+", "CD4 CD8+", "CD4+CD8-"],
    "CD4-": ["CD4"],
    "B": ["not B", "B or C", "B, C"],
    "B, I": ["B or I", ",", "BI"],
    "500, 500, 900": ["500, 900", "500, 900, 900"],
    "(3, 4)": ["(4, 3)"],
    "A > B > C": ["A > C > B", "A < B < C", "C, B, A", "A > B", "A > B = C", "A > B > C > D"],
    "red blood cell": ["erythrocyte"],  # the rules know no synonyms
}


@pytest.mark.parametrize("reference", SAME)
def test_how_it_is_typed_does_not_matter(reference):
    assert [candidate for candidate in SAME[reference] if not passes(candidate, reference)] == []


@pytest.mark.parametrize("reference", DIFFERENT)
def test_what_may_mean_something_else_fails(reference):
    assert [candidate for candidate in DIFFERENT[reference] if passes(candidate, reference)] == []


def test_a_range_has_both_ends_and_no_more():
    tried = ["47.99", "48", "50.5 kDa", "52", "52,000 Da", "52.01", "50 bp", "49-51", "49 or 50"]
    passed = [one for one in tried if passes(one, "50 kDa", lower=48, upper=52)]
    assert passed == ["48", "50.5 kDa", "52", "52,000 Da"]
    assert passes("0.1", "0.2", lower=0.1, upper=0.3)
    assert passes("0.3", "0.2", lower=0.1, upper=0.3)
    assert passes("0", "1", lower=0, upper=2)


def test_the_question_says_which_unit_is_obvious():
    assert passes("4 platelets", "4", "How many platelets?")
    assert passes("4", "4 colonies", "Count each colony.")
    assert not passes("4 erythrocytes", "4", "How many platelets?")
    assert not passes("4 or more", "4", "How many platelets, or more exactly thrombocytes?")
    assert passes("2e6 cells/mL", "2,000,000", "How many cells per mL?")
    assert not passes("2e6 cells/µL", "2,000,000", "How many cells per mL?")
    assert passes("25%", "0.25", "What fraction is infected?")
    assert not passes("0.25%", "0.25", "What fraction is infected?")
    assert passes("0.25%", "0.25", "What fraction is infected, in percent?")
    assert passes("4 cells", "4", "How many platelets?")
    assert not passes("5 mm", "5", "How wide is it, in µm?")
    assert passes("1.2 kb", "1200", "How long is the insert, in bp?")
    assert not passes("1200 kb", "1200", "How long is the insert, in bp?")


def test_a_list_keeps_its_order_where_the_question_asks_for_one():
    ranked = "Rank the samples from highest to lowest."
    assert passes("B > A > C", "B, A, C", ranked)
    assert not passes("A, B, C", "B, A, C", ranked)
    assert not passes("4, 3", "3, 4", "How many are alive, and how many dead?")
    assert not passes("4, 3", "3, 4", "How many live and dead cells are there?")
    assert passes("A, B", "B, A", "List the positive samples, in any order.")
    assert passes("B, A", "A, B", "List the positive samples in alphabetical order.")
    assert not passes("A, B", "B, A", "List the features clockwise from the origin.")
    assert not passes("A, B", "B, A", "Name the bands, from top to bottom.")
    assert not passes("A, B", "B, A", "In what order do they elute?")


@pytest.mark.parametrize(
    "question",
    [
        "Which features are transcribed clockwise? List their names.",
        "List the features that are transcribed clockwise.",
        "Lanes are numbered left to right. Which are positive?",
        "There is a ladder for each gel, in order to size the bands. Which lanes are cut?",
        "Which taxa belong to the order Rosales?",
        "List the positive lanes; order does not matter.",
    ],
)
def test_a_direction_that_describes_the_figure_leaves_a_set_a_set(question):
    assert passes("A, B", "B, A", question)


@seeded
@given(st.integers(1, 10**9), st.integers(-3, 3))
def test_a_number_passes_in_any_notation_and_no_other_number_does(number, off):
    other = number + off
    for written in (f"{other}", f"{other:,}", f"{other}.00", f"{other:.10e}"):
        assert passes(written, str(number)) is (off == 0)


@seeded
@given(st.integers(-50, 50), st.integers(0, 20), st.integers(-80, 80))
def test_a_range_passes_exactly_what_is_in_it(lower, width, value):
    correct = passes(f"{value / 10}", f"{lower / 10}", lower=lower / 10, upper=(lower + width) / 10)
    assert correct is (lower <= value <= lower + width)


members = st.sampled_from(["A", "B", "K", "EcoRI", "7", "12", "II-3"])


@seeded
@given(st.lists(members, min_size=2, unique=True), st.lists(members, min_size=1))
def test_a_set_is_judged_by_its_members(expected, given):
    assert passes(", ".join(given), ", ".join(expected)) is (set(given) == set(expected))
    assert passes("; ".join(reversed(expected)), ", ".join(expected))


@seeded
@given(st.permutations("ABCD"))
def test_a_ranking_is_judged_by_its_order(order):
    assert passes(" > ".join(order), "A > B > C > D") is (order == list("ABCD"))


@seeded
@given(st.text(min_size=1).filter(str.strip), st.text())
def test_any_reference_passes_as_its_own_candidate(reference, other):
    assert passes(reference, reference)
    assert score(a_task(reference), other).candidate == other


@pytest.mark.parametrize(
    "reference", ["48-52 kDa", "48 to 52 kDa", "50 ± 2 kDa", "50 kDa (approx.)", "50,5 kDa"]
)
def test_a_range_holds_however_its_reference_is_written(reference):
    tried = ["47", "49", "49 kDa", "49 bp", "49-60", "53 kDa"]
    assert [one for one in tried if passes(one, reference, lower=48, upper=52)] == ["49", "49 kDa"]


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
