from vialscope.grader.failure_modes.transcript import LONGEST, transcript
from vialscope.records import Step


def test_a_transcript_is_bounded_and_keeps_what_matters():
    flood = [Step(kind="tool_result", text="x" * 100_000), Step(kind="reply", text="The key thought. " * 100)]
    assert transcript(flood * 3).count("The key thought.") == 300
    long = transcript(
        [Step(kind="reply", text="First."), *flood * 200, Step(kind="answer", text="ANSWER: 9")]
    )
    assert len(long) <= LONGEST
    assert long.startswith("Said: First.")
    assert long.endswith("ANSWER: 9")
