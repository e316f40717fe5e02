"""The questions that the stand-in understands: which program to run, and the arithmetic that follows."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

from vialscope.models.standin.programs import colonies, nuclei, zones

Readings = dict[str, float]


@dataclass(frozen=True)
class Conclusion:
    reasoning: str
    answer: str


@dataclass(frozen=True)
class Skill:
    wording: str  # a pattern whose groups are the facts that the question states
    program: ModuleType
    glance_width: int  # with no tools it sees a thumbnail this wide
    conclude: Callable[[tuple[str, ...], Readings], Conclusion]


def _frame_count(lines: tuple[str, ...], counts: Readings) -> Conclusion:
    inside, crossing = counts["inside"], sum(counts[line] for line in lines)
    reasoning = (
        f"{inside:.0f} nuclei lie inside the frame, and {crossing:.0f} cross its {' or '.join(lines)} line."
    )
    return Conclusion(reasoning, f"{inside + crossing:.0f}")


def _titre(facts: tuple[str, ...], counts: Readings) -> Conclusion:
    microlitres, dilution = (int(fact.replace(",", "")) for fact in facts)
    reasoning = f"{counts['colonies']:.0f} colonies grew from {microlitres} µL of a 1:{dilution:,} dilution."
    return Conclusion(reasoning, f"{counts['colonies'] * dilution * 1000 / microlitres:.0f}")


def _zone_diameter(facts: tuple[str, ...], shares: Readings) -> Conclusion:
    agar_width, second, end = facts
    diameters = sorted((share * int(agar_width) for share in shares.values()), reverse=end == "largest")
    listed = ", ".join(f"{diameter:.1f}" for diameter in diameters)
    return Conclusion(
        f"Against the agar's width, the zones are {listed} mm.", f"{diameters[bool(second)]:.0f}"
    )


_SKILLS = (
    Skill(r"counting frame.*?cross its (top|bottom) or (left|right) line", nuclei, 320, _frame_count),
    Skill(r"spread with ([1-9]\d*) µL of a 1:(\d[\d,]*) dilution", colonies, 300, _titre),
    Skill(r"agar is (\d+) mm across.*?the (second )?(largest|smallest) zone", zones, 72, _zone_diameter),
)


def recognise(prompt: str) -> tuple[Skill, tuple[str, ...]] | None:
    """The skill for the question, and the facts that it states. A solved example before it is skipped."""
    question = prompt.rpartition("Example answer:")[2]
    for skill in _SKILLS:
        if match := re.search(skill.wording, question):
            return skill, match.groups("")
    return None
