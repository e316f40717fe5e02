from tests.support.task_files import blobs, folder, png, read, refusal  # noqa: F401
