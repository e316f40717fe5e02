"""A data set on the Hugging Face hub, pinned to one commit while it is read."""

import contextlib
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, errors
from huggingface_hub.hf_api import RepoFile

from vialscope.errors import InputError, VialscopeError
from vialscope.tasks.image_files import ListedImages

_ADDRESS = re.compile(r"hf://(?:datasets/(?=[^/@]+/))?([\w.-]+/[\w.-]+)((?:/[^/@]+)*)/?(?:@(.+))?")
_TIMEOUT_S = 30


@dataclass(frozen=True)
class Repository:
    api: HfApi
    id: str
    commit: str
    files: frozenset[str]
    configs: Any  # as its README declares them
    path: list[str]  # what the address holds after the name

    @property
    def name(self) -> str:
        return f"hf://{self.id}"

    def download(self, file: str) -> Path:
        with _plain_errors(self.name, self.commit):
            cache = os.environ.get("HF_HUB_CACHE")
            return Path(
                self.api.hf_hub_download(
                    self.id, file, repo_type="dataset", revision=self.commit, cache_dir=cache
                )
            )

    def images_beside(self, table: str) -> ListedImages:
        return ListedImages(posixpath.dirname(table), self.files, self.download)


def open_repository(address: str) -> Repository:
    parts = _ADDRESS.fullmatch(address)
    if not parts:
        raise InputError(f"{address} is not of the form hf://OWNER/NAME[/CONFIG[/SPLIT]][@REVISION]")
    repository, path, revision = parts.groups()
    # The library reads these variables once, at import, which is too early for a notebook.
    api = HfApi(endpoint=os.environ.get("HF_ENDPOINT", "").rstrip("/") or None)
    with _plain_errors(f"hf://{repository}", revision):
        info = api.dataset_info(repository, revision=revision, timeout=_TIMEOUT_S)
    if not info.sha:
        raise VialscopeError(f"the hub named no commit for hf://{repository}")
    with _plain_errors(f"hf://{repository}", revision):  # `info.siblings` is incomplete for a large set
        tree = api.list_repo_tree(repository, recursive=True, revision=info.sha, repo_type="dataset")
        files = frozenset(entry.path for entry in tree if isinstance(entry, RepoFile))
    configs = info.card_data.get("configs") if info.card_data else None
    return Repository(api, repository, info.sha, files, configs, path.split("/")[1:])


@contextlib.contextmanager
def _plain_errors(name: str, revision: str | None) -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError:
        raise InputError(f"{name} is gated: accept its terms on the hub, and set HF_TOKEN") from None
    except errors.RepositoryNotFoundError:
        raise InputError(f"the hub has no data set {name}; if it is private, set HF_TOKEN") from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{name} has no revision {revision}") from None
    except errors.HFValidationError as error:
        raise InputError(f"{name} is not a valid name: {error}") from None
    except Exception as error:  # which HTTP library raises it depends on the hub library's version
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise InputError(
            f"can't get {name} from the hub ({reason}). With no connection here, download it elsewhere with "
            f"`hf download --repo-type dataset {name.removeprefix('hf://')}"
            f"{f' --revision {revision}' if revision else ''} --local-dir DIR`, and give DIR as the tasks"
        ) from error
