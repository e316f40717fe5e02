from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

from tests.support.grading import a_task, stored
from vialscope.harness.planning.variants import VariantSettings, present
from vialscope.store.blobs import Blobs
from vialscope.store.images import store_pages
from vialscope.tasks.retrieval.duplicates import Duplicates
from vialscope.tasks.retrieval.embeddings import DEFAULT_MODEL, embed

COPIES = {
    "quality 90": (1, "JPEG", {"quality": 90}),
    "quality 5": (1, "JPEG", {"quality": 5}),
    "half": (1 / 2, "WEBP", {"method": 0}),
    "an eighth": (1 / 8, "JPEG", {"quality": 40}),
    "enlarged": (1.5, "JPEG", {}),
}


@pytest.fixture(scope="module")
def blobs(tmp_path_factory):
    return Blobs(tmp_path_factory.mktemp("blobs"))


@pytest.fixture(scope="module")
def smears(shared_data, blobs):
    """Each smear's task, and tasks with copies of it."""
    found = []
    for path in sorted((shared_data / "smears").glob("*.jpg")):
        with Image.open(path) as image:
            copies = [
                a_task(
                    id=f"{path.stem} {name}",
                    images=stored(
                        blobs, image.resize([round(side * scale) for side in image.size]), form, **options
                    ),
                )
                for name, (scale, form, options) in COPIES.items()
            ]
        found.append((a_task(id=path.stem, images=store_pages(path.read_bytes(), blobs, path.name)), copies))
    assert len(found) == 24
    return found


def test_every_copy_is_caught_and_the_next_smear_is_not(smears, blobs):
    same = Duplicates(blobs).share_an_image
    assert [copy.id for smear, copies in smears for copy in copies if not same(smear, copy)] == []
    assert [(one.id, other.id) for (one, _), (other, _) in pairwise(smears) if same(one, other)] == []


@pytest.mark.real_model
def test_dinov2_retrieves_the_nearest_smear_and_never_a_copy(smears, blobs, tmp_path, monkeypatch):
    monkeypatch.setattr("vialscope.tasks.retrieval.embeddings.user_cache_path", lambda *_, **__: tmp_path)
    pool = [task for smear, copies in smears for task in (smear, *copies)]
    said = []
    presented = present("retrieval", pool, pool, blobs, VariantSettings(), said.append)
    assert len(said) == 1

    rendered = [task.images[0].rendered.blob for task in pool]
    cached = embed(DEFAULT_MODEL, rendered, blobs, said.append)
    assert len(said) == 1
    vectors = np.stack([cached[blob] for blob in rendered])
    origins = np.array([task.id.split()[0] for task in pool])
    tempted = 0
    for index, task in enumerate(pool):
        similarity = vectors @ vectors[index]
        similarity[index] = -1
        tempted += origins[similarity.argmax()] == origins[index]
        shown = presented[task.id].demonstration
        assert shown.task_id.split()[0] != origins[index]
        assert shown.similarity == pytest.approx(similarity[origins != origins[index]].max(), abs=1e-3)
    assert tempted >= len(pool) / 2
