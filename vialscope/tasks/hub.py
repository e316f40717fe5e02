"""A data set on the Hugging Face hub, pinned to one commit while it is read."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import HfApi, errors
from huggingface_hub.hf_api import RepoFile

from vialscope.errors import InputError, VialscopeError

_ADDRESS = re.compile(r"hf://(?:datasets/(?=[^/@]+/))?([\w.-]+/[\w.-]+)((?:/[^/@]+)*)/?(?:@(.+))?")
_TIMEOUT_S = 30


class Repository:
    def __init__(self, address: str) -> None:
        parts = _ADDRESS.fullmatch(address)
        if not parts:
            raise InputError(f"{address} is not of the form hf://OWNER/NAME[/CONFIG[/SPLIT]][@REVISION]")
        self._id, path, revision = parts.groups()
        self.name, self.path = f"hf://{self._id}", path.split("/")[1:]
        # The library reads these variables once, at import, which is too early for a notebook.
        self._api = HfApi(endpoint=os.environ.get("HF_ENDPOINT", "").rstrip("/") or None)
        self._cache = os.environ.get("HF_HUB_CACHE")
        with _as_input_errors(self.name, revision):
            info = self._api.dataset_info(self._id, revision=revision, timeout=_TIMEOUT_S)
        if not info.sha:
            raise VialscopeError(f"the hub named no commit for {self.name}")
        self.commit = info.sha
        self.card_configs = info.card_data.get("configs") if info.card_data else None
        with _as_input_errors(self.name, revision):  # `info.siblings` is incomplete for a large set
            tree = self._api.list_repo_tree(self._id, recursive=True, revision=info.sha, repo_type="dataset")
            self.files = frozenset(entry.path for entry in tree if isinstance(entry, RepoFile))

    def download(self, file: str) -> Path:
        with _as_input_errors(self.name, self.commit):
            return Path(
                self._api.hf_hub_download(
                    self._id, file, repo_type="dataset", revision=self.commit, cache_dir=self._cache
                )
            )


@contextlib.contextmanager
def _as_input_errors(name: str, revision: str | None) -> Iterator[None]:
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
