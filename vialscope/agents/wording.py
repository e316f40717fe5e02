"""What an arm says to its model."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from vialscope.agents.layout import Original
from vialscope.prompts import Prompts
from vialscope.records import Demonstration, Question


@dataclass(frozen=True)
class Wording:
    prompts: Prompts
    confidence: bool = False
    step_by_step: bool = False

    def templates(self, *, direct: bool, demonstrates: bool) -> list[str]:
        """The templates that such an arm uses. A change to any other doesn't concern it."""
        names = ["direct_system", "direct"] if direct else ["tools"]
        return [*names, "reply_form", *["cot"] * self.step_by_step, *["demonstration"] * demonstrates]

    def system(self) -> str:
        return self.prompts.render("direct_system")

    def direct(self, question: Question) -> str:
        return self.prompts.render("direct", **self._asking(question))

    def with_tools(
        self,
        question: Question,
        *,
        task_dir: str,
        answer_file: str,
        images: Sequence[str],
        originals: Sequence[Original],
        demonstration: str,
    ) -> str:
        return self.prompts.render(
            "tools",
            **self._asking(question),
            task_dir=task_dir,
            answer_file=answer_file,
            images=images,
            originals=originals,
            demonstration=demonstration,
        )

    def demonstration(self, example: Demonstration, images: Sequence[str] = ()) -> str:
        """`images` are the example's paths in a box; without them its pictures come just before the text."""
        choices, answer = example.question.choices, example.answer
        if example.question.kind == "choice":
            answer = f"{ascii_uppercase[choices.index(answer)]}. {answer}"
        question = with_options(example.question)
        return self.prompts.render("demonstration", question=question, answer=answer, images=images)

    def _asking(self, question: Question) -> dict[str, str]:
        first = question.images[0].picture if question.images else None
        size = (first.width, first.height) if first else None
        return {
            "question": with_options(question),
            "guidance": self.prompts.render("cot") if self.step_by_step else "",
            "reply_form": self.prompts.render(
                "reply_form", kind=question.kind, confidence=self.confidence, size=size
            ),
        }


def with_options(question: Question) -> str:
    options = (f"{letter}. {text}" for letter, text in zip(ascii_uppercase, question.choices, strict=False))
    return "\n".join([question.text, *options])
