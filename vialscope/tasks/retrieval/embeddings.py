"""Image embeddings from a pretrained model, each computed once and kept in the user's cache folder."""

import importlib.util
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from vialscope.errors import InputError
from vialscope.imaging.decode import open_rendered
from vialscope.store.blobs import Blobs

Vectors = NDArray[np.float32]
Progress = Callable[[str], None]

DEFAULT_MODEL = "facebook/dinov2-small"
_BATCH = 16
_BATCHES_BETWEEN_REPORTS = 16
_CREATE_TABLE = (
    "CREATE TABLE IF NOT EXISTS embeddings (model TEXT, image TEXT, vector BLOB, PRIMARY KEY (model, image))"
)


def embed(model: str, images: Sequence[str], blobs: Blobs, progress: Progress) -> dict[str, Vectors]:
    """A unit vector for each image's blob. `model` is a Hugging Face name or a folder."""
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise InputError("the variant retrieval needs an extra: in the checkout, pip install '.[retrieval]'")
    path = user_cache_path("vialscope", ensure_exists=True) / "embeddings.db"
    try:
        with closing(sqlite3.connect(path, timeout=60)) as cache:
            cache.execute(_CREATE_TABLE)
            return _embed_with_cache(cache, model, list(dict.fromkeys(images)), blobs, progress)
    except sqlite3.DatabaseError as error:
        raise InputError(f"the cache {path} can't be used ({error}); delete it") from error


def _embed_with_cache(
    cache: sqlite3.Connection, model: str, images: list[str], blobs: Blobs, progress: Progress
) -> dict[str, Vectors]:
    cache_key, vectors = _versioned_name(model), {}
    for blob in images:
        query = "SELECT vector FROM embeddings WHERE model = ? AND image = ?"
        if row := cache.execute(query, (cache_key, blob)).fetchone():
            vectors[blob] = np.frombuffer(row[0], np.float32)
    missing = [blob for blob in images if blob not in vectors]
    encoder = None
    for number, start in enumerate(range(0, len(missing), _BATCH)):
        if number % _BATCHES_BETWEEN_REPORTS == 0:
            progress(f"Embedding images with {model}: {len(vectors):,} of {len(images):,} done")
        encoder = encoder or _Encoder(model)
        batch = missing[start : start + _BATCH]
        vectors.update(zip(batch, encoder.encode(batch, blobs), strict=True))
        with cache:
            rows = [(cache_key, blob, vectors[blob].tobytes()) for blob in batch]
            cache.executemany("REPLACE INTO embeddings VALUES (?, ?, ?)", rows)
    return vectors


def _versioned_name(model: str) -> str:
    """The model with its revision, since vectors from different weights can't be compared."""
    if Path(model).is_dir():
        changed = max((path.stat().st_mtime_ns for path in Path(model).iterdir()), default=0)
        return f"{Path(model).resolve()}@{changed}"
    from huggingface_hub import hf_hub_download

    try:
        return f"{model}@{Path(hf_hub_download(model, 'config.json')).parent.name}"
    except (OSError, ValueError) as error:
        raise _unusable(model, error) from error


def _unusable(model: str, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0]
    return InputError(
        f"can't use the embedding model {model}: {cause}\n"
        "Set embedding_model in [variant_settings] to an image model's Hugging Face name or folder."
    )


class _Encoder:
    def __init__(self, model: str) -> None:
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._processor = transformers.AutoImageProcessor.from_pretrained(model, trust_remote_code=False)
            network = transformers.AutoModel.from_pretrained(model, trust_remote_code=False)
        except (OSError, ValueError, ImportError) as error:
            raise _unusable(model, error) from error
        self._network = network.to("cuda" if torch.cuda.is_available() else "cpu").eval()

    def encode(self, images: Sequence[str], blobs: Blobs) -> Vectors:
        import torch

        # One at a time, so that only one full-size image is ever in memory.
        pixels = torch.cat([self._prepared(blobs.get(blob)) for blob in images])
        # A model of both images and text, such as CLIP, has its image half behind this method.
        forward = getattr(self._network, "get_image_features", self._network)
        with torch.inference_mode():
            output = forward(pixel_values=pixels.to(self._network.device, self._network.dtype))
        pooled = getattr(output, "pooler_output", output).flatten(1).float()
        return np.asarray(torch.nn.functional.normalize(pooled).cpu().numpy(), np.float32)

    def _prepared(self, data: bytes) -> Any:
        image = open_rendered(data).convert("RGB")
        return self._processor(images=image, return_tensors="pt")["pixel_values"]
