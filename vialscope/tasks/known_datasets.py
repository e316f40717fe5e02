"""Public data sets, each recognised by its columns, and what is particular to reading it."""

import html
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from vialscope.tabular.rows import Unreadable

Fields = dict[str, Any]  # a row's cells, by the field that each holds


@dataclass(frozen=True)
class KnownDataset:
    name: str
    needs: str  # the columns by which it is known
    columns: Mapping[str, str] = field(default_factory=dict)  # field -> column, where it is not the usual one
    lacks: str = ""  # columns which show that a file only resembles it
    adapt: Callable[[Fields], None] | None = None
    lettered: bool = False  # a choice's answer is its letter
    has_text_only_rows: bool = False
    shares_images_by_id: bool = False

    def fits(self, columns: set[str]) -> bool:
        return columns.issuperset(self.needs.split()) and columns.isdisjoint(self.lacks.split())


def _unescape(fields: Fields) -> None:
    for name in ("question", "answer"):
        if isinstance(fields.get(name), str):
            fields[name] = html.unescape(fields[name])


def _put_hint_first(fields: Fields) -> None:
    hint, question = fields.get("hint"), fields.get("question")
    if isinstance(hint, str) and hint.strip() and isinstance(question, str) and question.strip():
        fields["question"] = f"Hint: {hint.strip()}\n{question}"


def _refuse_withheld_answer(fields: Fields) -> None:
    if fields.get("answer") == "?":
        fields["answer"] = Unreadable("is withheld in this split; use the validation split")


OWN_FORMAT = KnownDataset("", "")
KNOWN_DATASETS = (
    KnownDataset(
        "VIALS",
        "question answer images metadata_image_filenames",
        {
            "lower": "metadata_answer_lower_bound",
            "upper": "metadata_answer_upper_bound",
            "tags": "metadata_secondary_tags",
            "image_names": "metadata_image_filenames",
        },
        adapt=_unescape,
    ),
    KnownDataset(
        "MMMU",
        "question options answer question_type image_1",
        {"domain": "subfield"},
        adapt=_refuse_withheld_answer,
        lettered=True,
    ),
    KnownDataset(
        "HLE", "question image answer answer_type category", {"domain": "category"}, has_text_only_rows=True
    ),
    KnownDataset(
        "MicroVQA",
        "question choices correct_index images_list",
        {"images": "images_list", "category": "task"},
    ),
    KnownDataset(
        "LAB-Bench FigQA", "question figure ideal distractors", {"images": "figure", "answer": "ideal"}
    ),
    KnownDataset(
        "VLMEvalKit",
        "index question answer",
        {"id": "index", "hint": "hint", "domain": "category"},
        lacks="kind choices options",
        adapt=_put_hint_first,
        lettered=True,
        shares_images_by_id=True,
    ),
)
