"""What a model thought and did in an attempt, as text of bounded length and with no image."""

from collections.abc import Iterator, Sequence

from vialscope.records import Step

LONGEST = 40_000  # characters
_SHORTEST_PIECE = 1_000


def transcript(steps: Sequence[Step]) -> str:
    """Long pieces are cut before whole steps are, so one flood of output can't crowd out the reasoning."""
    pieces = [piece for step in steps if step.thread == "main" for piece in _pieces(step)]
    room = max(_SHORTEST_PIECE, _fair_share([len(piece) + 2 for piece in pieces]))
    return clipped("\n\n".join(clipped(piece, room - 2) for piece in pieces), LONGEST)


def clipped(text: str, length: int) -> str:
    """Keeps more of the end than of the start, since that is where a conclusion stands."""
    if len(text) <= length:
        return text
    gap = "\n[part left out]\n"
    start = (length - len(gap)) // 3
    return text[:start] + gap + text[len(text) - (length - len(gap) - start) :]


def _fair_share(lengths: list[int]) -> int:
    """The most that any one piece may keep, if all are to fit."""
    left = LONGEST
    for done, length in enumerate(sorted(lengths)):
        if length > (share := left // (len(lengths) - done)):
            return share
        left -= length
    return LONGEST


def _pieces(step: Step) -> Iterator[str]:
    if step.kind == "reply":
        yield from (
            f"{label}: {text}" for label, text in (("Thought", step.reasoning), ("Said", step.text)) if text
        )
        yield from (f"Called {call.name}: {call.command or call.arguments}" for call in step.tool_calls)
    elif step.kind == "tool_result":
        seen = [
            f"[looked at {shown.path or 'an image'}{f' in {list(shown.box)}' if shown.box else ''}]"
            for shown in step.images
        ]
        yield " ".join(["Failed:" if step.failed else "Got:", *seen, step.text])
    elif step.kind == "answer":
        yield f"Wrote answer.txt: {step.text}"
