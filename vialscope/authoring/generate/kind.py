"""What a generator is: it samples a state, asks about it, and draws it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from numpy.random import Generator
from PIL.Image import Image

from vialscope.records import Rectangle

Difficulty = Literal["easy", "medium", "hard", "expert"]
State = TypeVar("State")


@dataclass(frozen=True)
class Problem(Generic[State]):
    """A question with its answer, and the state that the answer was computed from."""

    state: State
    question: str
    answer: str
    bounds: tuple[float, float] | None = None  # inclusive, where the image can't give an exact value
    readings: str | None = None  # what must be read off the image, without the conclusion
    evidence: tuple[Rectangle, ...] = ()  # the parts of the image that decide the answer


@dataclass(frozen=True)
class QuestionKind(Generic[State]):
    """Sampling is apart from drawing, so that answers can be studied without the cost of images."""

    name: str
    sample: Callable[[Generator, Difficulty], Problem[State]]
    draw: Callable[[State], Image]  # a pure function: any noise is seeded from the state
    photograph: bool = False  # saved as JPEG, since camera noise makes a PNG ten times the size
