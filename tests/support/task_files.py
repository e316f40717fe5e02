"""Fixtures for tests that save a table beside some images, and read it."""

import csv
import io
import json

import pytest
from PIL import Image

from vialscope.errors import InputError
from vialscope.store.blobs import Blobs
from vialscope.tasks.reading import read_tasks


@pytest.fixture
def blobs(tmp_path_factory):
    return Blobs(tmp_path_factory.mktemp("blobs"))


@pytest.fixture
def png():
    """Images that a test can tell apart by their width."""

    def make(width=40, height=30, kind="PNG"):
        buffer = io.BytesIO()
        Image.new("RGB", (width, height), (width % 256, 90, 160)).save(buffer, kind)
        return buffer.getvalue()

    return make


@pytest.fixture
def folder(tmp_path, png):
    (tmp_path / "img").mkdir()
    for name, width in {"a.png": 40, "b.png": 41, "img/c.png": 42}.items():
        (tmp_path / name).write_bytes(png(width))
    return tmp_path


@pytest.fixture
def read(folder, blobs):
    """Saves a file beside those images, and reads it."""

    def save_and_read(name, content=None, **columns):
        if content is not None:
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_tasks(str(folder / name), blobs, columns=columns)

    return save_and_read


@pytest.fixture
def refusal(read):
    def message(*arguments, **columns):
        with pytest.raises(InputError) as raised:
            read(*arguments, **columns)
        return str(raised.value)

    return message


def jsonl(*changes):
    """A line for each change to a plain task. `...` removes a field."""
    base = {"image": "a.png", "question": "Q?", "answer": "4"}
    rows = [{key: value for key, value in (base | change).items() if value is not ...} for change in changes]
    return "".join(json.dumps(row) + "\n" for row in rows)


def table(*changes, delimiter=","):
    rows = [json.loads(line) for line in jsonl(*changes).splitlines()]
    buffer = io.StringIO()
    writer = csv.DictWriter(buffer, list({name: 0 for row in rows for name in row}), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return buffer.getvalue()


def widths(task):
    return [image.rendered.width for image in task.images]
