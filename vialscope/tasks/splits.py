"""Which files of a data set's folder or repository make up one config and split."""

import fnmatch
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from vialscope.errors import InputError
from vialscope.tabular.reader import TABLE_SUFFIXES

_SPLIT = re.compile(r"(?:^|[-_./ ])(train|validation|valid|val|dev|test)(?=[-_./ \d])")
_SHARD = re.compile(r"(.*)-\d{5}-of-(\d{5})[^/]*")
_NOT_DATA = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json", "croissant.json"}

Splits = dict[str, list[str]]


@dataclass(frozen=True)
class ChosenSplit:
    config: str
    split: str
    files: list[str]
    warning: str | None  # that there are other splits, unless the user named this one


def tables_among(files: Collection[str]) -> list[str]:
    def is_table(path: PurePosixPath) -> bool:
        hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
        return path.suffix.lower() in TABLE_SUFFIXES and path.name not in _NOT_DATA and not hidden

    return sorted(name for name in files if is_table(PurePosixPath(name)))


def choose_split(
    name: str, files: Collection[str], card_configs: Any, path: list[str], *, local: bool
) -> ChosenSplit:
    """`path` is [], [config], [split] or [config, split]. `card_configs` is from the README's header."""
    tables = tables_among(files)
    if not tables:
        raise InputError(f"{name} holds no JSONL, JSON, CSV, TSV, xlsx or Parquet file")
    configs, default = _from_card(name, tables, card_configs) if card_configs else (_by_name(tables), None)
    default = next(iter(configs)) if len(configs) == 1 else default or "default"
    if len(path) == 1 and path[0] not in configs and path[0] in configs.get(default, ()):
        path = [default, *path]
    wanted_config, wanted_split = [*path, None, None][:2]

    def refuse(what: str, wanted: str | None, among: Collection[str], example: str) -> InputError:
        problem = f"has no {what} {wanted!r}" if wanted else f"has several {what}s"
        advice = "give the file or folder that you mean" if local else f"name one, as in {name}/{example}"
        return InputError(f"{name} {problem} (it has {', '.join(among)}); {advice}")

    config = wanted_config or default
    if config not in configs:
        raise refuse("config", wanted_config, configs, next(iter(configs)))
    splits = configs[config]
    split = wanted_split or (next(iter(splits)) if len(splits) == 1 else "test")
    if split not in splits:
        raise refuse("split", wanted_split, splits, f"{config}/{next(iter(splits))}")
    if not splits[split]:
        raise InputError(f"{name} lacks the files of {config}/{split}")
    _check_files(name, splits[split])
    others = ", ".join(other for other in splits if other != split)
    warning = f"only the split {split} is read, not {others}" if others and split not in path else None
    return ChosenSplit(config, split, splits[split], warning)


def _from_card(name: str, tables: list[str], card_configs: Any) -> tuple[dict[str, Splits], str | None]:
    configs: dict[str, Splits] = {}
    default = None
    try:
        for config in card_configs:
            config_name = str(config.get("config_name", "default"))
            default = config_name if config.get("default") else default
            folder = f"{config['data_dir'].strip('/')}/" if config.get("data_dir") else ""
            given = config.get("data_files") or "**"
            if isinstance(given, list) and isinstance(given[0], dict):
                given = {entry["split"]: entry["path"] for entry in given}
            if isinstance(given, dict):
                configs[config_name] = {str(s): _matching(tables, folder, path) for s, path in given.items()}
            else:
                configs[config_name] = _by_split(_matching(tables, folder, given)) or {"train": []}
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(
            f"the `configs` in the README of {name} can't be read; name a file instead"
        ) from error
    return configs, default


def _matching(tables: list[str], folder: str, patterns: str | list[str]) -> list[str]:
    def matches(parts: list[str], pattern: list[str]) -> bool:
        if not pattern or not parts:
            return not pattern and not parts
        if pattern[0] == "**":
            return len(pattern) == 1 or matches(parts, pattern[1:]) or matches(parts[1:], pattern)
        return fnmatch.fnmatchcase(parts[0], pattern[0]) and matches(parts[1:], pattern[1:])

    listed = [patterns] if isinstance(patterns, str) else patterns
    split = [list(PurePosixPath(folder + pattern).parts) for pattern in listed]
    return [table for table in tables if any(matches(table.split("/"), pattern) for pattern in split)]


def _by_name(tables: list[str]) -> dict[str, Splits]:
    """With no card: an image folder's metadata, else Parquet by folder, else the other tables."""
    if metadata := _main_tables(tables):
        return {"default": _by_split(metadata)}
    folders = defaultdict(list)
    for table in [table for table in tables if table.endswith(".parquet")] or tables:
        top = table.partition("/")[0] if "/" in table else "data"
        folders["default" if top == "data" or _SPLIT.match(f"{top}/") else top].append(table)
    return {config: _by_split(files) for config, files in folders.items()}


def _by_split(tables: list[str]) -> Splits:
    splits = defaultdict(list)
    for table in tables:
        path = PurePosixPath(table)
        if shard := _SHARD.fullmatch(path.name):
            split = shard[1]
        elif named := _SPLIT.findall(table.lower()):
            split = named[-1]
        else:  # tables with nothing to say that they belong together are kept apart
            together = path.stem.lower() == "metadata" or path.suffix == ".parquet"
            split = "train" if together or len(tables) == 1 else path.name
        splits[split].append(table)
    return dict(splits)


def _check_files(name: str, files: list[str]) -> None:
    counts = Counter((shard[1], int(shard[2])) for shard in map(_SHARD.fullmatch, files) if shard)
    for (stem, expected), found in counts.items():
        if found != expected:
            raise InputError(
                f"{name} has {found} of the {expected} files of {stem}; get the rest, or name one file"
            )
    tables = _main_tables(files)
    if len({PurePosixPath(file).parent for file in tables}) < len(tables):
        raise InputError(f"{name} has several tables ({', '.join(tables)}); name the one that you mean")


def _main_tables(tables: list[str]) -> list[str]:
    return [table for table in tables if PurePosixPath(table).stem.lower() in ("metadata", "tasks")]
