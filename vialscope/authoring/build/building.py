"""From annotation files to a tasks.jsonl."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vialscope.authoring.build.annotation_table import read_annotation_table
from vialscope.authoring.build.annotations import Annotations
from vialscope.authoring.build.columns import ROLES, ChosenColumns, parse_chosen
from vialscope.authoring.build.detection_formats import is_coco, read_coco, read_voc
from vialscope.authoring.build.questions import BuiltTask, QuestionBuilder
from vialscope.authoring.build.yolo import label_files, read_yolo
from vialscope.errors import InputError
from vialscope.tabular.reader import local_table, user_path
from vialscope.tabular.rows import Place, column_key, load_json
from vialscope.tasks.image_files import IMAGE_SUFFIXES
from vialscope.tasks.splits import tables_among

_SPLIT_FOLDERS = {"train", "val", "valid", "test", "images"}


@dataclass(frozen=True)
class BuildResult:
    path: Path
    categories: Counter[str]
    left_out: list[str]
    warnings: list[str]


def build_tasks(
    sources: list[str],
    output: Path,
    *,
    images: Path | None = None,
    columns: Iterable[str] = (),
    questions: Iterable[str] = (),
    seed: int = 0,
) -> BuildResult:
    """`columns` and `questions` are FIELD=VALUE pairs, as the flags give them."""
    if images and not images.is_dir():
        raise InputError(f"--images {images} is not a folder")
    chosen, wording = parse_chosen(columns), _parse_questions(questions)
    named = {*wording, *(name for name, columns in chosen.items() if columns)}
    annotations = _read(sources, images, chosen, named)
    fields = {name for image in annotations.images.values() for name in image.values}
    if unknown := wording.keys() - fields - {"counting", "localization"}:
        raise InputError(f"--question {min(unknown)}=...: no image has a value for that field")
    built = QuestionBuilder(annotations, seed, wording, named).build()
    left_out, warnings = annotations.left_out.warnings(most=None), annotations.problems.warnings()
    if not built:
        reasons = [*left_out, *warnings] or ["there are no labels, counts or boxes"]
        raise InputError("\n  ".join(["no question could be built:", *reasons]))
    path = output if output.suffix.lower() == ".jsonl" else output / "tasks.jsonl"
    _write(built, path)
    return BuildResult(path, Counter(task.category for task in built), left_out, warnings)


def _parse_questions(pairs: Iterable[str]) -> dict[str, str]:
    wording = {}
    for pair in pairs:
        name, _, question = pair.partition("=")
        if not column_key(name) or not question.strip():
            raise InputError(f"--question {pair!r} is not FIELD=TEXT, such as 'host=Which crop is this?'")
        wording[column_key(name)] = question.strip()
    return wording


def _read(sources: list[str], images: Path | None, chosen: ChosenColumns, named: set[str]) -> Annotations:
    annotations = Annotations(images)
    voc: list[Path] = []
    present: set[str] = set()
    has_yolo = False
    for source in dict.fromkeys(sources):
        path = user_path(source)
        if path.is_dir():
            files = _files_under(path)
            if found := [file for file in files if file.suffix.lower() == ".xml"]:
                voc += found
            elif label_files(files):
                read_yolo(path, files, annotations)
                has_yolo = True
            else:
                _read_class_folders(path, annotations)
            continue
        table = local_table(source)
        if path.suffix.lower() == ".xml":
            voc.append(path)
        elif path.suffix.lower() in (".yaml", ".yml"):
            read_yolo(path.parent, _files_under(path.parent), annotations, path)
            has_yolo = True
        elif path.suffix.lower() == ".json" and is_coco(document := _json(path)):
            read_coco(document, path, annotations)
        else:
            present |= read_annotation_table(table, chosen, named - (ROLES.keys() - {"label"}), annotations)
    read_voc(voc, annotations)
    for name, columns in chosen.items():
        if missing := [column for column in columns if column not in present]:
            raise InputError(f"--column {name}={missing[0]}: no table has that column")
    annotations.problems.several_files = annotations.left_out.several_files = (
        len(sources) > 1 or bool(voc) or has_yolo
    )
    annotations.problems.raise_faults(Path(sources[0]).name if len(sources) == 1 else "the input")
    annotations.warn_of_lookalikes()
    return annotations


def _json(file: Path) -> Any:
    try:
        return load_json(file.read_text("utf-8-sig"))
    except ValueError:  # the table reader takes it, or explains
        return None


def _files_under(folder: Path) -> list[Path]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(
        path for path in files if not any(p.startswith(".") for p in path.relative_to(folder).parts)
    )


def _read_class_folders(folder: Path, into: Annotations) -> None:
    """A folder for each class, with its images inside."""
    files = [path.relative_to(folder) for path in _files_under(folder)]
    if tables := tables_among([file.as_posix() for file in files]):
        raise InputError(f"name the file that holds the annotations, such as {folder / tables[0]}")
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES and len(file.parts) > 1]
    if not images:
        raise InputError(
            f"{folder} holds no Pascal VOC files, YOLO labels or folder of images for each class"
        )
    if splits := {file.parent.name.lower() for file in images} & _SPLIT_FOLDERS:
        raise InputError(f"{folder} has images in a folder named {min(splits)}, which is no class; move them")
    for number, file in enumerate(images, 1):
        place = Place(folder.name, "image", number)
        with into.faults_at(place):
            image = into.image([file.as_posix()], folder / "classes", place)
            image.values["label"][into.key("label", file.parent.name.replace("_", " "))] = place


def _write(built: list[BuiltTask], path: Path) -> None:
    folder = path.resolve().parent
    lines = []
    for task in built:
        record = {
            "id": task.id,
            "images": [Path(os.path.relpath(task.image.path, folder)).as_posix()],
            "question": task.question,
            "answer": json.loads(task.answer) if task.kind == "box" else task.answer,
            "kind": task.kind,
            "choices": task.choices,
            "domain": task.domain,
            "category": task.category,
            "source": task.image.source or task.image.default_source,
            "tags": task.label and [task.label],
        }
        lines.append(json.dumps({key: value for key, value in record.items() if value}, ensure_ascii=False))
    data = "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace")
    if path.exists() and path.read_bytes() != data:
        raise InputError(f"{path} exists and holds other tasks; remove it, or choose another place with -o")
    if folder.is_file():
        raise InputError(f"-o {path.parent} is a file; name a folder, or a new .jsonl file")
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f"{path.name}.part")
    unfinished.write_bytes(data)
    unfinished.replace(path)
