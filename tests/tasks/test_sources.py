import pytest

from tests.support.hub import parquet_bytes
from tests.support.task_files import widths


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("metadata.csv", "file_name,question,answer\nimg/c.png,Q?,4\n", [42]),
        ("img/metadata.jsonl", '{"file_name": "c.png", "question": "Q?", "answer": "4"}', [42]),
        ("metadata.parquet", [{"file_names": ["b.png", "a.png"], "question": "Q?", "answer": "4"}], [41, 40]),
    ],
)
def test_image_folders(read, name, content, expected):
    read(name, content if isinstance(content, str) else parquet_bytes(content))
    assert widths(read(".").tasks[0]) == expected


def test_a_folder_of_shards_must_be_whole(read, refusal, png):
    def shard(question):
        return parquet_bytes(
            [{"image": {"bytes": png(50), "path": None}, "question": question, "answer": "4"}]
        )

    read("img/test-00000-of-00002.parquet", shard("one"))
    assert "has 1 of the 2 files" in refusal(".")
    read("img/test-00001-of-00002.parquet", shard("two"))
    read("img/train-00000-of-00001.parquet", shard("three"))
    found = read(".")
    assert [task.question for task in found.tasks] == ["one", "two"]
    assert found.warnings == ["only the split test is read, not train"]


def test_a_downloaded_set_follows_its_readme(read, folder):
    for name in ("one", "two"):
        read(f"{name}.csv", f"image,question,answer\na.png,{name},4\n")
    card = "---\nconfigs:\n- config_name: x\n  data_files:\n  - {split: test, path: two.csv}\n---\n# A set\n"
    (folder / "README.md").write_text(card)
    assert [task.question for task in read(".").tasks] == ["two"]


def test_a_folder_is_never_guessed_at(read, refusal):
    assert "tasks build" in refusal(".")
    for name in ("new.csv", "old.csv"):
        read(name, "image,question,answer\na.png,Q?,4\n")
    assert "new.csv, old.csv" in refusal(".")
