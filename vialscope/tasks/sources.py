"""What the TASKS argument names: a file, a folder, a data set on the hub, or the published benchmark."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vialscope.errors import InputError
from vialscope.tabular.reader import TableFile, local_table, user_path
from vialscope.tasks.image_files import HubImages, ImageFinder, LocalImages
from vialscope.tasks.splits import choose_split, tables_among

VIALS = "hf://handshake-ai-research/VIALS/tasks/test@9657bf84c6f6e470e1c31123afe3f9152c3655bd"


@dataclass(frozen=True)
class TaskSource:
    origin: str
    tables: Sequence[tuple[TableFile, ImageFinder]]
    warning: str | None = None


def open_source(source: str, progress: Callable[[str], None]) -> TaskSource:
    if source == "vials" or source.startswith("hf://"):
        return _open_hub(VIALS if source == "vials" else source, progress)
    if re.match("https?://", source):
        raise InputError(f"{source} is a web address; download it, or name a hub data set as hf://OWNER/NAME")
    if not source.strip():
        raise InputError("no tasks were named; give a file, a folder, hf://OWNER/NAME or vials")
    if user_path(source).is_dir():
        return _open_folder(user_path(source))
    table = local_table(source)
    return TaskSource(table.name, [(table, LocalImages(table.path.parent))])


def _open_hub(address: str, progress: Callable[[str], None]) -> TaskSource:
    from vialscope.tasks.hub import Repository  # huggingface_hub is slow to import

    repository = Repository(address)
    if (named := "/".join(repository.path)) in repository.files:
        part, files, warning = named, [named], None
    elif len(repository.path) > 2:
        raise InputError(f"{repository.name} has no file {named}")
    else:
        chosen = choose_split(
            repository.name, repository.files, repository.card_configs, repository.path, local=False
        )
        part, files, warning = f"{chosen.config}/{chosen.split}", chosen.files, chosen.warning
    tables = []
    for number, file in enumerate(files, 1):
        progress(f"Fetching {file} from {repository.name} ({number} of {len(files)})")
        images = HubImages(posixpath.dirname(file), repository.files, repository.download)
        tables.append((TableFile(repository.download(file), file), images))
    return TaskSource(f"{repository.name}/{part}@{repository.commit}", tables, warning)


def _open_folder(folder: Path) -> TaskSource:
    name = folder.resolve().name
    top = tables_among([entry.name for entry in folder.iterdir() if entry.is_file()])
    warning = None
    files = [file for file in top if Path(file).stem.lower() == "tasks"]
    files = files or [file for file in top if Path(file).stem.lower() == "metadata"]
    if len(files) > 1:
        raise InputError(f"{name} has several tables ({', '.join(files)}); name the one that you mean")
    if not files:
        every = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
        if not tables_among(every):
            raise InputError(
                f"{name} holds no table of questions; add a metadata.csv with the columns file_name, "
                "question and answer, or make questions from labels with `vialscope tasks build`"
            )
        chosen = choose_split(name, every, _card_configs(folder / "README.md"), [], local=True)
        files, warning = chosen.files, chosen.warning
    tables = [(TableFile(folder / file, file), LocalImages((folder / file).parent, folder)) for file in files]
    return TaskSource(f"{name}/{files[0]}" if len(files) == 1 else name, tables, warning)


def _card_configs(readme: Path) -> Any:
    """A downloaded data set says in its README's header which files make up which split."""
    if not readme.is_file():
        return None
    import yaml  # huggingface_hub's own reader takes a third of a second to import

    header = re.match(r"---\n(.*?)\n---", readme.read_text("utf-8-sig", errors="replace"), re.DOTALL)
    try:
        card = yaml.safe_load(header[1]) if header else None
    except yaml.YAMLError:
        return None
    return card.get("configs") if isinstance(card, dict) else None
