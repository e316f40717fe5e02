import numpy as np
import pytest

from vialscope.store.blobs import Blobs
from vialscope.store.images import open_stored, store_pages, store_view


@pytest.fixture
def blobs(tmp_path):
    return Blobs(tmp_path / "blobs")


@pytest.fixture
def seen(blobs):
    """The pixels that a model gets of a file's first page."""
    return lambda data, **options: np.asarray(open_stored(store_view(data, blobs, **options).image, blobs))


@pytest.fixture
def all_seen(blobs):
    def pixels(data, **options):
        return [
            np.asarray(open_stored(page.rendered, blobs)) for page in store_pages(data, blobs, "", **options)
        ]

    return pixels
