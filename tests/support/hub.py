"""A Hugging Face hub on loopback, and Parquet files of the published benchmark's shape."""

import contextlib
import hashlib
import io
import json
import re
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow
import pyarrow.parquet
import pytest
from huggingface_hub import constants

VIALS_ID = "handshake-ai-research/VIALS"
VIALS_COMMIT = "9657bf84c6f6e470e1c31123afe3f9152c3655bd"
PAGE = 5  # files in one reply
VIALS_CARD = {"configs": [{"config_name": "tasks", "data_files": [{"split": "test", "path": "data/test-*"}]}]}


def parquet_bytes(rows, metadata=None):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows).replace_schema_metadata(metadata), buffer)
    return buffer.getvalue()


def vials_row(task_id, question, answer, images, *, domain="Blotting", tags=(), lower=None, upper=None):
    """`images` maps file names to bytes."""
    return {
        "id": task_id,
        "question": question,
        "answer": answer,
        "domain": domain,
        "images": [{"bytes": data, "path": None} for data in images.values()],
        "metadata": {
            "image_filenames": list(images),
            "secondary_tags": list(tags),
            "answer_lower_bound": lower,
            "answer_upper_bound": upper,
        },
    }


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.revisions = {}  # (data set, revision) -> (commit, files, card)
        self.gated = set()
        self.downloads = []

    def publish(self, name, files, *, card=None, revision="main", commit=None):
        commit = commit or hashlib.sha1(repr((name, files)).encode()).hexdigest()
        self.revisions[name, revision] = self.revisions[name, commit] = (commit, files, card)
        return commit

    def publish_vials(self, rows):
        files = {"data/test-00000-of-00001.parquet": parquet_bytes(rows)}
        self.publish(VIALS_ID, files, card=VIALS_CARD, revision=VIALS_COMMIT, commit=VIALS_COMMIT)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        path = urllib.parse.urlsplit(self.path).path
        info = re.fullmatch(r"/api/datasets/([^/]+/[^/]+)(?:/revision/(.+))?", path)
        file = re.fullmatch(r"/datasets/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path)
        tree = re.fullmatch(r"/api/datasets/([^/]+/[^/]+)/tree/([^/]+)/?", path)
        if not (asked := info or file or tree):
            return self._reply(404)
        name, revision = asked[1], urllib.parse.unquote(asked[2] or "main")
        if all(name != known for known, _ in self.server.revisions):
            return self._reply(404, headers={"X-Error-Code": "RepoNotFound"})
        if (name, revision) not in self.server.revisions:
            return self._reply(404, headers={"X-Error-Code": "RevisionNotFound"})
        commit, files, card = self.server.revisions[name, revision]
        if info:
            siblings = [{"rfilename": one} for one in list(files)[:PAGE]]
            body = {"id": name, "sha": commit, "siblings": siblings, "cardData": card}
            return self._reply(200, json.dumps(body).encode())
        if tree:
            return self._list(path, files)
        if name in self.server.gated:
            return self._reply(403, headers={"X-Error-Code": "GatedRepo"})
        if (wanted := urllib.parse.unquote(file[3])) not in files:
            return self._reply(404, headers={"X-Error-Code": "EntryNotFound"})
        if self.command == "GET":
            self.server.downloads.append(wanted)
        etag = f'"{hashlib.sha256(files[wanted]).hexdigest()}"'
        return self._reply(200, files[wanted], {"X-Repo-Commit": commit, "ETag": etag})

    def _list(self, path, files):
        query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        folders = sorted({name.rpartition("/")[0] for name in files} - {""})
        entries = [{"type": "directory", "path": name, "oid": "0"} for name in folders]
        entries += [{"type": "file", "path": name, "oid": "0", "size": len(files[name])} for name in files]
        if query.get("recursive", "").lower() != "true":
            entries = [entry for entry in entries if "/" not in entry["path"]]
        end = int(query.get("cursor", 0)) + PAGE
        link = {"Link": f'<{self.server.url}{path}?recursive=true&cursor={end}>; rel="next"'}
        self._reply(200, json.dumps(entries[end - PAGE : end]).encode(), link if entries[end:] else None)

    def do_HEAD(self):
        self.do_GET()

    def _reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)


@contextlib.contextmanager
def loopback_hub(cache):
    """This process and its children reach no other hub, send no token, and cache under `cache`."""
    with Hub() as hub, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        patch.setenv("HF_ENDPOINT", hub.url)
        patch.setenv("HF_HOME", str(cache))
        patch.setenv("HF_HUB_CACHE", str(cache / "hub"))
        patch.delenv("HF_TOKEN", raising=False)
        # The library has already read its variables, at import.
        patch.setattr(constants, "ENDPOINT", hub.url)
        patch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        patch.setattr(constants, "HF_TOKEN_PATH", str(cache / "token"))
        for switch in ("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_IMPLICIT_TOKEN"):
            patch.setenv(switch, "1")
            patch.setattr(constants, switch, True)
        try:
            yield hub
        finally:
            hub.shutdown()
