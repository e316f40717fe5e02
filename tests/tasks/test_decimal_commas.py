import pytest

from tests.support.task_files import table


@pytest.mark.parametrize(
    ("delimiter", "written", "answers"),
    [
        (";", ["0,4", "1,075"], ["0.4", "1.075"]),
        (";", ["1,5 kb", "1.200,5", "2,5-3,5 %", "-1,2E+05"], ["1.5 kb", "1200.5", "2.5-3.5 %", "-1.2E+05"]),
        (";", ["0,4", "1,2-dichloroethane", "2, 3", "1,2,3"], ["0.4", "1,2-dichloroethane", "2, 3", "1,2,3"]),
        (";", ["0.4", "1.075", "1,200"], ["0.4", "1.075", "1,200"]),
        (";", ["pH 7,4", "Rf = 0,4", "1:2,5", "1 075,5"], ["pH 7.4", "Rf = 0.4", "1:2.5", "1 075.5"]),
        ("\t", ["0,4", "2,3", "1,075"], ["0.4", "2.3", "1.075"]),
        (",", ["1,5 kb", "12,5 %"], ["1.5 kb", "12.5 %"]),
        *((",", [f"2,5 {unit}"], [f"2.5 {unit}"]) for unit in ("fold", "h", "min", "kDa", "µM", "°C")),
        ("\t", ["2,3", "3,4 only", "1,200 bp"], ["2,3", "3,4 only", "1,200 bp"]),
    ],
)
def test_decimal_commas(read, delimiter, written, answers):
    tasks = read("t.csv", table(*({"answer": one} for one in written), delimiter=delimiter)).tasks
    assert [task.answer for task in tasks] == answers


def test_a_comma_that_the_file_does_not_settle(read, refusal):
    assert "could be 1075 or 1.0750" in refusal("t.csv", table({"answer": "1,075"}, delimiter=";"))
    assert "could be 1500 or 1.5" in refusal(
        "t.csv", table({"answer": "0,4"}, {"answer": "1.500"}, delimiter=";")
    )
    lanes = {"question": "Which lanes hold the insert?", "answer": "2,3"}
    assert read("t.csv", table(lanes, delimiter=";")).tasks[0].answer == "2,3"
