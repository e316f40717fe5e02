"""How a run reached its models and sandboxes, kept for later commands on this machine.

A run folder may be a stranger's, and gets shared, so it neither holds an address nor chooses where a key
goes. It holds the name of a file in the user's own folder.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path
from pydantic import ValidationError

from vialscope.errors import FatalError, InputError
from vialscope.models.spec import ModelSpec
from vialscope.records import Invocation, Role
from vialscope.store.blobs import Blobs, digest_of
from vialscope.store.store import Store

_SETTING = "remembered_models"


def remember_model(store: Store, role: Role, spec: ModelSpec) -> None:
    names = store.setting(_SETTING) or {}
    names.pop(f"{role} {spec.model}", None)
    if spec.endpoint or spec.key_variable:
        settings = spec.model_dump_json(include=set(ModelSpec.model_fields), exclude_defaults=True).encode()
        names[f"{role} {spec.model}"] = digest_of(settings)
        with suppress(FatalError, OSError):  # with a read-only home, a later command asks for the settings
            Blobs(_folder()).put(settings)
    store.set_setting(_SETTING, names)


def recall_model(store: Store | None, role: Role, spec: ModelSpec) -> ModelSpec:
    """A bare name gets back the endpoint and the other settings that it had in this run."""
    digest = store and (store.setting(_SETTING) or {}).get(f"{role} {spec.model}")
    if not digest or spec != ModelSpec(model=spec.model):
        return spec
    try:
        return ModelSpec.model_validate_json(Blobs(_folder()).get(digest))
    except (InputError, ValidationError):
        raise InputError(
            f"this run reached {spec.model} at an endpoint or with a key variable that this machine has no "
            f"record of. Give the experiment file with its [{role}] table, or name another {role}"
        ) from None


def remember_sandbox(invocation: Invocation, images: Iterable[str | None]) -> None:
    with suppress(FatalError, OSError):
        for image in images:
            Blobs(_folder()).put(_sandbox_key(invocation, image))


def knows_sandbox(invocation: Invocation, image: str | None) -> bool:
    """Whether it was this machine's user who chose that command's kind of sandbox, with this image."""
    return Blobs(_folder()).path(digest_of(_sandbox_key(invocation, image))).exists()


def _sandbox_key(invocation: Invocation, image: str | None) -> bytes:
    return json.dumps([invocation.at, invocation.settings.get("sandbox"), image]).encode()


def _folder() -> Path:
    return user_state_path("vialscope") / "models"
