import pytest

from tests.support.hub import VIALS_COMMIT, VIALS_ID, loopback_hub, parquet_bytes, vials_row
from vialscope.errors import InputError
from vialscope.tasks.reading import read_tasks


@pytest.fixture
def hub(tmp_path):
    with loopback_hub(tmp_path / "cache") as running:
        yield running


@pytest.fixture
def table(png):
    return lambda question: parquet_bytes([{"image": {"bytes": png()}, "question": question, "answer": "4"}])


@pytest.fixture
def questions(blobs):
    return lambda address: [task.question for task in read_tasks(address, blobs).tasks]


def test_vials_is_read_at_its_pinned_revision_and_downloaded_once(hub, blobs, png, table):
    hub.publish(VIALS_ID, {"data/test-00000-of-00001.parquet": table("a later edit")})
    hub.publish_vials([vials_row("u1", "A &gt; B?", "yes", {"x.png": png()})])
    for _ in range(2):
        found = read_tasks("vials", blobs)
        assert [task.question for task in found.tasks] == ["A > B?"]
    assert found.origin == f"hf://{VIALS_ID}/tasks/test@{VIALS_COMMIT}"
    assert hub.downloads == ["data/test-00000-of-00001.parquet"]


@pytest.mark.parametrize("declared", [True, False])
def test_config_split_and_revision(hub, blobs, table, questions, declared):
    names = ["gels/test-00000-of-00002", "gels/test-00001-of-00002", "gels/dev-00000-of-00001", "maps/train"]
    splits = [{"split": split, "path": f"gels/{split}-*"} for split in ("dev", "test")]
    card = {
        "configs": [
            {"config_name": "gels", "data_files": splits},
            {"config_name": "maps", "data_dir": "maps"},
        ]
    }
    commit = hub.publish(
        "lab/set", {f"{n}.parquet": table(n) for n in names}, card=card if declared else None
    )
    hub.publish("lab/set", {"data/val.parquet": table("old")}, revision="refs/pr/1")
    assert questions("hf://lab/set/gels") == names[:2]
    assert hub.downloads == [f"{name}.parquet" for name in names[:2]]
    assert questions("hf://lab/set/gels/dev") == [names[2]]
    assert questions("hf://datasets/lab/set/maps/train.parquet") == [names[3]]
    assert questions("hf://lab/set@refs/pr/1") == questions("hf://lab/set/val@refs/pr/1") == ["old"]
    origin = read_tasks("hf://lab/set/maps", blobs).origin
    assert (origin, questions(origin)) == (f"hf://lab/set/maps/train@{commit}", [names[3]])


def test_an_image_folder_fetches_only_the_images_that_it_names(hub, png, questions):
    metadata = b"file_name,question,answer\nx y.png,Q?,4\n"
    hub.publish("lab/set", {"test/metadata.csv": metadata, "test/x y.png": png(), "test/idle.png": png(41)})
    assert questions("hf://lab/set") == ["Q?"]
    assert hub.downloads == ["test/metadata.csv", "test/x y.png"]


def test_a_hub_table_cannot_name_a_file_of_this_machine(hub, folder, questions):
    rows = f"image,question,answer\n{folder / 'a.png'},Q?,4\n../../../../../a.png,R?,4\n"
    hub.publish("lab/set", {"metadata.csv": rows.encode()})
    with pytest.raises(InputError, match="2 faults"):
        questions("hf://lab/set")


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("hf://lab", "not of the form"),
        ("hf://lab/none", "no data set hf://lab/none"),
        ("hf://lab/set@v9", "no revision v9"),
        ("hf://lab/set", r"several configs \(it has a, b\); name one, as in hf://lab/set/a"),
        ("hf://lab/set/c", "no config 'c'"),
        ("hf://lab/set/a", r"several splits \(it has train, val\)"),
        ("hf://lab/set/a/test", "no split 'test'"),
        ("hf://lab/closed", "gated"),
    ],
)
def test_refusals_name_the_fix(hub, table, questions, address, cause):
    hub.publish("lab/set", {f"{name}.parquet": table(name) for name in ("a/train", "a/val", "b/test")})
    hub.publish("lab/closed", {"test.parquet": table("Q?")})
    hub.gated.add("lab/closed")
    with pytest.raises(InputError, match=cause):
        questions(address)


def test_a_hub_that_does_not_answer(hub, questions):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(
        InputError, match=f"hf download --repo-type dataset {VIALS_ID} --revision {VIALS_COMMIT}"
    ):
        questions("vials")


def test_a_large_set_is_listed_whole_though_the_hub_names_only_its_first_files(hub, png, questions):
    files = {f"images/{number}.png": png(40 + number) for number in range(12)}
    hub.publish("lab/set", files | {"metadata.csv": b"file_name,question,answer\nimages/11.png,Q?,4\n"})
    assert questions("hf://lab/set") == ["Q?"]


def test_paths_from_the_root_in_any_letter_case_or_else_the_folder_is_named(hub, png, questions):
    rows = "image,question,answer\n{},Q?,4\n".format
    hub.publish("lab/root", {"data/test.csv": rows("images/1.png").encode(), "Images/1.png": png()})
    hub.publish("lab/bare", {"data/test.csv": rows("1.png").encode(), "Images/1.png": png()})
    assert questions("hf://lab/root") == ["Q?"]
    with pytest.raises(InputError, match="but is from Images"):
        questions("hf://lab/bare")
