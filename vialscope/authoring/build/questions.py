"""PlantMicro's recognition, counting and localization questions, from annotated images."""

import dataclasses
import hashlib
import random
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from vialscope.authoring.build import wording
from vialscope.authoring.build.annotations import Annotations, LabelledImage
from vialscope.authoring.build.distractors import OPTIONS, assign_layouts, box_layouts, near_counts
from vialscope.records import Kind
from vialscope.tasks.boxes import box_text, read_box


@dataclass(frozen=True)
class BuiltTask:
    image: LabelledImage
    domain: str
    category: str
    question: str
    answer: str
    kind: Kind = "choice"
    choices: tuple[str, ...] = ()  # the wrong ones, until the right one is placed
    label: str | None = None
    id: str = ""


@dataclass
class QuestionBuilder:
    annotations: Annotations
    seed: int
    questions: Mapping[str, str]  # the user's wording, by field, `counting` or `localization`
    named: Collection[str]  # fields that the user asked for by name
    # Images, by what they get no question on.
    _skipped: Counter[str] = dataclasses.field(default_factory=Counter)

    def build(self) -> list[BuiltTask]:
        """The result depends on the seed and the annotations, not on the order of their rows."""
        images = sorted(self.annotations.images.values(), key=lambda image: (image.name, image.path))
        fields = sorted({name for image in images for name in image.values})
        built = [task for name in fields for task in self._recognition(name, images)]
        for image in images:
            for label in sorted((image.searched_for | image.counts.keys()) - image.unreliable):
                built += self._about_objects(image, label)
        for label in sorted({task.label or "" for task in built if task.kind == "box"}):
            built += self._box_choices(label, [t for t in built if t.kind == "box" and t.label == label])
        for message, count in sorted(self._skipped.items()):
            self.annotations.left_out.warn(None, f"{count} image{'s' * (count > 1)} {message}")
        return self._place_right_options(_with_ids(built))

    def _rng(self, *about: str) -> random.Random:
        return random.Random("\0".join([str(self.seed), *about]))

    def _question(self, field: str, default: str, label: str) -> str:
        return self.questions.get(field, default).replace("{label}", label)

    def _recognition(self, field: str, images: list[LabelledImage]) -> Iterator[BuiltTask]:
        written = {key for image in images for key in image.values.get(field, ())}
        parts = {key: _parts(key, written) for key in written}
        keys = sorted(key for key in written if parts[key] == [key])
        values = {key: self.annotations.spelling(field, key) for key in keys}
        name = field.replace("_", " ")
        if len(keys) < (2 if field in self.named else OPTIONS):
            advice = f"; to ask with fewer options, add --column {field}=NAME" if len(keys) > 1 else ""
            listed = ", ".join(values.values())
            self.annotations.left_out.warn(
                None, f"{name}: too few values for four options ({listed}){advice}"
            )
            return
        other = wording.UNNAMED_FIELD if field == "label" else wording.OTHER_FIELD
        question = self._question(field, wording.RECOGNITION.get(field, other), name)
        for image in images:
            own = {part: place for key, place in image.values.get(field, {}).items() for part in parts[key]}
            if len(own) > 1:
                listed = ", ".join(values[key] for key in sorted(own))
                for place in own.values():
                    self.annotations.left_out.warn(place, f"{image.name} has more than one {name} ({listed})")
            elif own:
                (right,) = own
                rest = [values[key] for key in keys if key != right]
                wrong = self._rng(image.name, field).sample(rest, min(OPTIONS - 1, len(rest)))
                yield BuiltTask(image, "recognition", name, question, values[right], choices=tuple(wrong))

    def _about_objects(self, image: LabelledImage, key: str) -> Iterator[BuiltTask]:
        label, boxes = self.annotations.spelling("", key), image.boxes.get(key, [])
        stated = image.counts.get(key, {})
        counts = {*stated, *([len(boxes)] if key in image.searched_for else [])}
        if len(counts) > 1:
            listed = " and ".join(map(str, sorted(counts)))
            for place in stated.values():
                self.annotations.left_out.warn(
                    place, f"{image.name} has different counts of {label}: {listed}"
                )
            return
        (count,) = counts
        question = self._question("counting", wording.COUNTING, label)
        direct = BuiltTask(image, "counting", "counting (direct)", question, str(count), "count", label=label)
        wrong = tuple(map(str, near_counts(count, self._rng(image.name, key, "counting"))))
        yield direct
        yield replace(direct, category="counting (choice)", kind="choice", choices=wrong)
        if len(boxes) == 1:
            yield self._localization(image, key, label)
        elif boxes:
            self._skipped[f"from localization of {label}: more than one, so no single right box"] += 1

    def _localization(self, image: LabelledImage, key: str, label: str) -> BuiltTask:
        (box,) = image.boxes[key]
        asked = self._question("localization", wording.LOCALIZATION, label)
        question = f"{asked} {wording.BOX_CONVENTION.format(*image.size)}"
        return BuiltTask(
            image, "localization", "localization (direct)", question, box_text(box), "box", label=label
        )

    def _box_choices(self, label: str, direct: list[BuiltTask]) -> Iterator[BuiltTask]:
        layouts = [
            box_layouts(read_box(task.answer), task.image.size, self._rng(task.image.name, label, "boxes"))
            for task in direct
        ]
        assigned = assign_layouts(layouts, self._rng(label, "layouts"))
        for index, task in enumerate(direct):
            if index in assigned:
                wrong = tuple(map(box_text, assigned[index]))
                yield replace(task, category="localization (choice)", kind="choice", choices=wrong)
            else:
                why = "its place gives it away" if layouts[index] else "no room for three other boxes"
                self._skipped[f"from localization (choice) of {label}: {why}"] += 1

    def _place_right_options(self, built: list[BuiltTask]) -> list[BuiltTask]:
        """Positions are given out in turn, so they are even in each category, and for each answer in it."""
        groups = defaultdict(list)
        for task in built:
            if task.kind == "choice":
                groups[task.category].append(task)
        placed = {}
        turn = self._rng("positions").randrange(OPTIONS)
        for _, tasks in sorted(groups.items()):
            by_answer = tasks[0].domain != "localization"
            tasks.sort(
                key=lambda task: (task.label or "", task.answer * by_answer, self._rng(task.id).random())
            )
            for task in tasks:
                options = self._rng(task.id, "order").sample(task.choices, len(task.choices))
                options.insert(turn % (len(options) + 1), task.answer)
                placed[task.id] = replace(task, choices=tuple(options))
                turn += 1
        return [placed.get(task.id, task) for task in built]


def _parts(value: str, values: Collection[str]) -> list[str]:
    """`Wheat, Rice` is two values where each also stands alone, or three options would be right."""
    parts = re.split(r" ?[,/&+] ?| and ", value)
    return parts if all(part in values for part in parts) else [value]


def _with_ids(built: list[BuiltTask]) -> list[BuiltTask]:
    def readable(task: BuiltTask) -> str:
        words = [str(PurePosixPath(task.image.name).with_suffix("")), task.label or "", task.category]
        return re.sub(r"[^\w.]+", "-", " ".join(words)).strip("-.")

    def distinct(task: BuiltTask) -> str:
        image = task.image
        about = [image.name, image.path.parent.name, image.default_source, task.label, task.category]
        return f"{readable(task)}-{hashlib.sha256(ascii(about).encode()).hexdigest()[:6]}"

    uses = Counter(map(readable, built))
    return [
        replace(task, id=readable(task) if uses[readable(task)] == 1 else distinct(task)) for task in built
    ]
