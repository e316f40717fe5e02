"""Filling in an arm's prompt templates."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from string import ascii_uppercase

from vialscope.agents.attempt.input_files import ANSWER_FILE, InputFiles, SourceFile
from vialscope.errors import InputError
from vialscope.prompts import Prompts
from vialscope.records import Demonstration, Limits, Question
from vialscope.tasks.captions import captions


@dataclass(frozen=True)
class PromptBuilder:
    prompts: Prompts
    confidence: bool = False
    step_by_step: bool = False
    tiles: bool = False
    tools: tuple[str, ...] = ("bash", "view_image")
    limits: Limits = field(default_factory=Limits)
    is_loop: bool = False  # a program explains its own tools

    def templates(self, *, direct: bool, demonstrates: bool, hints: bool) -> list[str]:
        """The templates that such an arm uses. A change to any other doesn't concern it."""
        names = ["direct_system", "direct"] if direct else ["tools"]
        names += ["tiles"] * self.tiles + ["reminder"] * self.is_loop
        optional = {"cot": self.step_by_step, "demonstration": demonstrates, "hint": hints}
        return [*names, "reply_form", *filter(optional.get, optional)]

    def validate(self, question: Question, example: Demonstration | None, *, direct: bool) -> None:
        """Refuses a replacement that can't be filled in, or that leaves out what sets the arm apart."""
        if question.readings and question.readings not in self._hint(question):
            raise InputError("the variant would change nothing: the prompt hint.md leaves out {{ readings }}")
        text = self._full_text(question, example, direct)
        if "bash" not in self.tools and ANSWER_FILE in text.replace(_question_text(question), ""):
            raise InputError(
                "the prompt tools.md asks for answer.txt, which an agent without bash can't write; "
                'put that part under {% if "bash" in tools %}'
            )
        unused = {
            "guidance": self.step_by_step
            and text == replace(self, step_by_step=False)._full_text(question, example, direct),
            "demonstration": example and text == self._full_text(question, None, direct),
            "reply_form": self.confidence and "confidence" not in text.lower(),
        }
        for variable in filter(unused.get, unused):
            purpose = "--confidence" if variable == "reply_form" else "the variant"
            raise InputError(
                f"{purpose} would change nothing: the prompt {'direct' if direct else 'tools'}.md leaves out "
                f"{{{{ {variable} }}}}, or the prompt that fills it says nothing of it"
            )

    def _full_text(self, question: Question, example: Demonstration | None, direct: bool) -> str:
        if direct:
            return self.system() + (self.demonstration(example) if example else "") + self.direct(question)
        converted = (image for image in question.images if image.original != image.rendered.blob)
        originals = [SourceFile("original", "image", image.page) for image in converted]
        placeholders = InputFiles("folder", ["image"] * len(question.images), ["example"], originals)
        return self.with_tools(question, example, placeholders)

    def system(self) -> str:
        return self.prompts.render("direct_system")

    @property
    def asks_in_full_size(self) -> bool:
        """A prompt that gives only the image's full size gets its boxes in that, whatever is shown."""
        return self.prompts.variables("reply_form") & {"size", "shown_size"} == {"size"}

    def direct(self, question: Question, shown: Question | None = None) -> str:
        """`shown` is the question as restated for its scaled images."""
        return self.prompts.render("direct", **self._question_variables(question, shown))

    def with_tools(self, question: Question, example: Demonstration | None, files: InputFiles) -> str:
        return self.prompts.render(
            "tools",
            **self._question_variables(question),
            task_dir=files.task_dir,
            answer_file=files.answer_file,
            images=files.images,
            sizes=[(image.rendered.width, image.rendered.height) for image in question.images],
            originals=files.originals,
            sources=files.sources,
            tools=self.tools,
            is_loop=self.is_loop,
            limits=self.limits,
            demonstration=self.demonstration(example, files.examples) if example else "",
        )

    def reminder(self, files: InputFiles) -> str:
        """For a model that has stopped without an answer."""
        return self.prompts.render("reminder", answer_file=files.answer_file if "bash" in self.tools else "")

    def demonstration(self, example: Demonstration, images: Sequence[str] = ()) -> str:
        """`images` are the example's paths in a sandbox; without them its images come before the text."""
        choices, answer = example.question.choices, example.answer
        if example.question.kind == "choice":
            answer = f"{ascii_uppercase[choices.index(answer)]}. {answer}"
        question = _question_text(example.question)
        return self.prompts.render("demonstration", question=question, answer=answer, images=images)

    def _hint(self, question: Question) -> str:
        """It doesn't say where the crops lie, which would answer a question that asks for a box."""
        crops = sum(image.crop_of is not None for image in question.images)
        if not (question.readings or crops):
            return ""
        return self.prompts.render("hint", readings=question.readings, crops=crops, tiles=self.tiles)

    def _question_variables(self, question: Question, shown: Question | None = None) -> dict[str, str]:
        size, shown_size = _first_size(question), _first_size(shown or question)
        return {
            "question": "\n\n".join(filter(None, [_question_text(shown or question), self._hint(question)])),
            "guidance": self.prompts.render("cot") if self.step_by_step else "",
            "reply_form": self.prompts.render(
                "reply_form",
                kind=question.kind,
                confidence=self.confidence,
                size=size,
                shown_size=None if shown_size == size else shown_size,
            ),
        }


def _first_size(question: Question) -> tuple[int, int] | None:
    first = question.images[0].rendered if question.images else None
    return (first.width, first.height) if first else None


def _question_text(question: Question) -> str:
    """All in one field, so that a user's own prompt has the captions too."""
    options = (f"{letter}. {text}" for letter, text in zip(ascii_uppercase, question.choices, strict=False))
    return "\n\n".join(filter(None, [captions(question.images), "\n".join([question.text, *options])]))
