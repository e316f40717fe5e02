import csv
import itertools
import json
import math
import random
from collections import Counter

import pytest

from tests.support.cli import vialscope
from vialscope.authoring.build.distractors import box_layouts, near_counts
from vialscope.tasks.reading import read_tasks

HOSTS = ["Wheat", "Rice", "Oat", "Maize", "Barley"]
BOXES = """image,label,x1,y1,x2,y2
0.png,spore,10,20,40,60
0.png,hypha,100,20,120,40
0.png,hypha,200,20,220,40
1.png,spore,50,50,70,70
2.png,,,,,
"""


@pytest.fixture
def lab(tmp_path, png):
    (folder := tmp_path / "lab").mkdir()
    for number in range(20):
        (folder / f"{number}.png").write_bytes(png(300 + number, 200))
    return folder


@pytest.fixture
def build(lab, blobs):
    outputs = (lab.parent / f"out{number}" for number in itertools.count())

    def run(files, *flags, expect=0):
        for name, content in files.items():
            (lab / name).parent.mkdir(exist_ok=True)
            (lab / name).write_text(content)
        output = next(outputs)
        inputs = dict.fromkeys(lab / name.partition("/")[0] for name in files)
        finished = vialscope("tasks", "build", *inputs, "-o", output, *flags, expect=expect)
        finished.tasks = [] if expect else read_tasks(str(output), blobs).tasks
        return finished

    return run


def answers(tasks, category):
    return {
        (task.images[0].name.rpartition("/")[2], *task.tags[:1]): task.answer
        for task in tasks
        if task.category == category
    }


def overlap(one, other):
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def voc(name, *objects, width=None):
    size = f"<size><width>{width}</width><height>200</height></size>" if width else ""
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    inner = "".join(
        f"<object><name>{o[0]}</name><bndbox>{corners.format(*o[1:])}</bndbox></object>" for o in objects
    )
    return f"<annotation><filename>{name}</filename>{size}{inner}</annotation>"


def coco(*annotations):
    return json.dumps(
        {
            "images": [{"id": n, "file_name": f"{n}.png", "width": 300 + n, "height": 200} for n in range(3)],
            "categories": [{"id": n, "name": name} for n, name in enumerate(["unused", "spore", "hypha"])],
            "annotations": [
                dict(zip(["image_id", "category_id", "bbox", "iscrowd"], a, strict=False))
                for a in annotations
            ],
        }
    )


def test_boxes_give_counts_for_all_and_a_location_only_where_one_box_is_right(build):
    done = build({"boxes.csv": BOXES})
    for form in ("direct", "choice"):
        assert answers(done.tasks, f"counting ({form})") == {
            ("0.png", "spore"): "1",
            ("0.png", "hypha"): "2",
            ("1.png", "spore"): "1",
            ("1.png", "hypha"): "0",
            ("2.png", "spore"): "0",
            ("2.png", "hypha"): "0",
        }
        assert answers(done.tasks, f"localization ({form})") == {
            ("0.png", "spore"): "[10, 20, 40, 60]",
            ("1.png", "spore"): "[50, 50, 70, 70]",
        }
    assert Counter(task.kind for task in done.tasks) == {"choice": 8, "count": 6, "box": 2}
    assert {task.source for task in done.tasks} == {"lab"}
    assert "1 image from localization of hypha: more than one" in done.out


@pytest.mark.parametrize(
    "files",
    [
        {
            "b.csv": "My boxes\n\n"
            + BOXES.replace(",", ";").replace("40;60", "40,2;60,0").replace("\n", "\r\n")
        },
        {"b.csv": BOXES.replace("image,label,x1,y1,x2,y2", "File Name,Class,xMin,yMin,xMax,yMax")},
        {"b.csv": BOXES.replace("1.png,spore", "C:\\lab\\1.PNG,spore ")},
        {
            "b.tsv": "image label x y w h\n0 spore 10 20 30 40\n0 hypha 100 20 20 20\n0 hypha 200 20 20 20\n"
            "1 spore 50 50 20 20\n2\n".replace(" ", "\t")
        },
        {
            "c.json": coco(
                (0, 1, [10, 20, 30, 40]),
                (0, 2, [100, 20, 20, 20]),
                (0, 2, [200, 20, 20, 20]),
                (1, 1, [50, 50, 20, 20]),
            )
        },
        {
            "Annotations/x.xml": voc(
                "0.png", ("spore", 10, 20, 40, 60), ("hypha", 100, 20, 120, 40), ("hypha", 200, 20, 220, 40)
            ),
            "Annotations/1.xml": voc("renamed.png", ("spore", 50, 50, 70, 70), width=301),
            "Annotations/2.xml": voc("2.png"),
        },
    ],
    ids=["saved by Excel", "other headers", "Windows path", "corner and size", "COCO", "VOC"],
)
def test_every_format_gives_the_same_tasks(build, files):
    assert build(files).tasks == build({"boxes.csv": BOXES}).tasks


def test_recognition_is_balanced_seeded_and_keeps_the_source(build):
    rows = [f"{n}.png,{HOSTS[n % 5]},site {n % 2},{'LM' if n else 'SEM'},{n}" for n in range(20)]
    rows[5] = rows[5].replace("Wheat", " wheat")

    def table(lines):
        return {"meta.csv": "\n".join(["image,Host,source,modality,notes", *lines])}

    done = build(table(rows))
    assert answers(done.tasks, "host") == {(f"{n}.png",): HOSTS[n % 5] for n in range(20)}
    assert all(len(task.choices) == 4 and set(task.choices) < set(HOSTS) for task in done.tasks)
    assert Counter(task.choices.index(task.answer) for task in done.tasks) == dict.fromkeys(range(4), 5)
    assert [task.source for task in done.tasks[:2]] == ["site 0", "site 1"]
    assert "modality: too few values for four options (LM, SEM)" in done.out
    assert "columns not asked about: notes" in done.err
    assert build(table(rows[::-1])).tasks == done.tasks
    assert build(table(rows), "--seed", 1).tasks != done.tasks
    named = build(table(rows), "--question", "modality=Which microscope?", "--column", "host=").tasks
    assert {(task.question, len(task.choices)) for task in named} == {("Which microscope?", 2)}


@pytest.mark.parametrize(
    ("headers", "flags"),
    [
        ("host_1,host_2", []),
        ("Host (reviewer A),Host (reviewer B)", []),
        ("reviewer1_host,reviewer2_host", []),
        ("Reviewer 1,Reviewer 2", []),
        ("Ana,Ben", ["--column", "host=Ana", "--column", "host=Ben"]),
    ],
)
def test_rows_on_which_reviewers_disagree_are_left_out_and_listed(build, headers, flags):
    rows = [f"{n}.png,{host},{host.lower()}" for n, host in enumerate(HOSTS)] + [
        "5.png,Oat,Rye",
        "6.png,Oat,",
    ]
    done = build({"meta.csv": "\n".join([f"image,{headers}", *rows])}, *flags)
    assert [task.answer for task in done.tasks] == HOSTS
    assert "line 7: 5.png: the reviewers disagree" in done.out
    assert "line 8: 6.png: the reviewers disagree" in done.out


def test_a_disputed_box_takes_its_image_out(build):
    table = "image,label_1,label_2,x1,y1,x2,y2\n0.png,a,a,1,1,9,9\n0.png,a,b,20,1,29,9\n1.png,a,a,1,1,9,9\n"
    assert answers(build({"b.csv": table}).tasks, "counting (direct)") == {("1.png", "a"): "1"}


def test_a_missing_or_doubled_value_gives_no_question(build):
    values = [*HOSTS[:3], "None", "NA", "", "Oat; Rice", "#N/A", "n.d.", '"Oat, Rice"', "Wheat/Oat"]
    done = build({"m.csv": "image,host\n" + "".join(f"{n}.png,{value}\n" for n, value in enumerate(values))})
    assert [task.answer for task in done.tasks] == values[:4]
    assert {option for task in done.tasks for option in task.choices} == set(values[:4])
    assert "line 8: 6.png has more than one host (Oat, Rice)" in done.out
    assert "line 11: 9.png has more than one host (Oat, Rice)" in done.out


@pytest.mark.parametrize(
    "table",
    [
        "image,label,count\n0.png,spore,0\n1.png,spore,12\n2.png,spore,\n",
        "image,Spore count\n0.png,0\n1.png,12.0\n2.png,NA\n",
        "image,label,count_1,count_2\n0.png,spore,0,0\n1.png,spore,12,12\n2.png,spore,3,4\n",
    ],
)
def test_counts_and_an_unknown_one_is_not_zero(build, table):
    expected = {("0.png", "spore"): "0", ("1.png", "spore"): "12"}
    assert answers(build({"c.csv": table}).tasks, "counting (direct)") == expected


def test_inputs_are_joined_and_a_count_that_contradicts_the_boxes_is_left_out(build):
    done = build({"b.csv": BOXES, "m.csv": "image,source,spore_count\n0.png,north,1\n1.png,south,5\n"})
    spores = [
        (task.source, task.answer) for task in done.tasks if task.kind == "count" and "spore" in task.tags
    ]
    assert spores == [("north", "1"), ("lab", "0")]
    assert "m.csv, line 3: 1.png has different counts of spore: 1 and 5" in done.out


@pytest.mark.parametrize(
    "slip", ["rust spore.", "Rust_spore", "rust-spore", "ｒｕｓｔ\xa0spore", "rust spore\u200b"]
)
def test_one_class_in_two_spellings_is_counted_once(build, slip):
    rows = [f"0.png,{label},{x},1,{x + 9},9" for x, label in enumerate(["rust spore", slip, "rust spore"])]
    tasks = build({"b.csv": "\n".join(["image,label,x1,y1,x2,y2", *rows])}).tasks
    assert answers(tasks, "counting (direct)") == {("0.png", "rust spore"): "3"}


def test_classes_that_look_alike_stay_apart_with_a_warning(build):
    labels = ["platelet", "platelets", "CD4+ cell", "CD4- cell", "stage 1", "stage 2"]
    done = build({"c.csv": "image,label,count\n" + "".join(f"0.png,{label},1\n" for label in labels)})
    assert {task.tags[0] for task in done.tasks} == set(labels)
    assert ("'platelet' and 'platelets'" in done.err, done.err.count("Warning")) == (True, 1)


def test_one_set_of_boxes_says_nothing_of_the_classes_of_another(build):
    header = "image,label,x1,y1,x2,y2\n"
    files = {"a.csv": header + "0.png,a,1,1,9,9", "b.csv": header + "0.png,b,1,1,9,9\n1.png,b,1,1,9,9"}
    assert answers(build(files).tasks, "counting (direct)").keys() == {
        ("0.png", "a"),
        ("0.png", "b"),
        ("1.png", "b"),
    }


def test_boxes_that_leave_the_count_in_doubt(build):
    box = [5, 5, 20, 20]
    done = build(
        {"c.json": coco((0, 1, box, 1), (1, 1, box), (1, 1, box), (2, 1, [5, 5, 0, 9]), (2, 2, box))}
    )
    assert {task.tags[0] for task in done.tasks} == {"hypha"}
    assert all(why in done.out for why in ("a crowd", "twice", "no area"))


def test_class_folders(build, lab):
    for number, host in enumerate(HOSTS):
        (lab / "sorted" / host).mkdir(parents=True)
        (lab / f"{number}.png").rename(lab / "sorted" / host / "x.png")
    assert [task.answer for task in build({"sorted/notes.txt": ""}).tasks] == sorted(HOSTS)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"b.csv": BOXES + "gone.png,spore,1,1,5,5\n"}, "line 7: image 'gone.png' was not found"),
        ({"b.csv": BOXES + "3.png,spore,1,1,500,5\n"}, "not inside 3.png (303 × 200"),
        ({"b.csv": BOXES + "3.png,spore,50,50,20,20\n"}, "not a width and height"),
        ({"b.csv": BOXES + "3.png,spore,.1,.1,.2,.2\n"}, "fractions"),
        ({"b.csv": BOXES + "3.png,spore,1,1,,5\n"}, "only part of a box"),
        ({"b.csv": BOXES + "3.png,,1,1,5,5\n"}, "has no label"),
        ({"b.csv": BOXES.replace("y2", "low")}, "--column y2=NAME"),
        ({"b.csv": 'image,bbox\n0.png,"[1, 1, 5, 5]"\n'}, "--column box=bbox"),
        ({"b.csv": 'image,count\n0.png,"1,200"\n'}, "digits only: 1200"),
        ({"b.csv": "photo,host\n0.png,Oat\n"}, "--column image=NAME"),
        ({"b.csv": "image,notes\n0.png,fine\n"}, "no question could be built"),
        ({"b.xml": "<annotation>"}, "b.xml: is not valid XML"),
        ({"b.xml": voc("0.png", width=600)}, "drawn on 600 × 200"),
        ({"c.json": coco((7, 1, [1, 1, 5, 5]))}, "annotation 1: image_id 7"),
    ],
)
def test_refusals(build, files, cause):
    assert cause in build(files, expect=2).err


def test_other_tasks_are_never_overwritten(lab):
    (lab / "boxes.csv").write_text(BOXES)
    for _ in range(2):
        vialscope("tasks", "build", lab / "boxes.csv", "-o", lab)
    before = (lab / "tasks.jsonl").read_text()
    assert "exists" in vialscope("tasks", "build", lab / "boxes.csv", "-o", lab, "--seed", 1, expect=2).err
    assert (lab / "tasks.jsonl").read_text() == before


def test_the_true_count_has_no_favourite_rank():
    ranks = Counter(sum(wrong < 10 for wrong in near_counts(10, random.Random(seed))) for seed in range(400))
    assert all(70 < ranks[rank] < 130 for rank in range(4))
    for count, seed in itertools.product((0, 1, 2, 500), range(20)):
        wrong = near_counts(count, random.Random(seed))
        assert len({count, *wrong}) == 4
        assert all(other >= 0 and abs(other - count) <= max(3, 0.15 * count) for other in wrong)


@pytest.mark.parametrize(("box", "at_edge"), [((150, 100, 250, 180), False), ((1, 100, 101, 180), True)])
def test_wrong_boxes_are_like_the_right_one_and_clear_of_each_other(box, at_edge):
    layouts = [
        wrong for seed in range(9) for wrong in box_layouts(box, (640, 480), random.Random(seed)).values()
    ]
    assert len(layouts) >= 18
    for wrong in layouts:
        assert [(x2 - x1, y2 - y1) for x1, y1, x2, y2 in wrong] == [(100, 80)] * 3
        gaps = [min(x1, y1, 640 - x2, 480 - y2) for x1, y1, x2, y2 in wrong]
        assert gaps == [1, 1, 1] if at_edge else min(gaps) > 2
        assert not any(overlap(*pair) for pair in itertools.combinations([box, *wrong], 2))


def central_ranks(tasks):
    """Of the right box, among options sorted by their distance from the image's centre."""
    ranks = Counter()
    for task in (task for task in tasks if task.category == "localization (choice)"):
        size = task.images[0].rendered.width, task.images[0].rendered.height
        boxes = sorted(
            map(json.loads, task.choices), key=lambda b: math.dist((b[0] + b[2], b[1] + b[3]), size)
        )
        assert not any(overlap(*pair) for pair in itertools.combinations(boxes, 2))
        ranks[boxes.index(json.loads(task.answer))] += 1
    return ranks


def test_the_most_central_box_is_no_better_a_guess(build):
    corners = [(140, 90)] * 8 + [(90, 50)] * 12
    rows = "".join(f"{n}.png,cell,{x},{y},{x + 20},{y + 20}\n" for n, (x, y) in enumerate(corners))
    done = build({"b.csv": "image,label,x1,y1,x2,y2\n" + rows})
    assert central_ranks(done.tasks) == {0: 6, 1: 4, 2: 4, 3: 4}
    assert "2 images from localization (choice) of cell: its place gives it away" in done.out
    assert len(answers(done.tasks, "localization (direct)")) == 20


def test_a_box_with_no_room_around_it_gets_the_direct_form_only(build):
    done = build({"b.csv": "image,label,x1,y1,x2,y2\n0.png,leaf,20,20,280,180\n"})
    assert [task.kind for task in done.tasks if task.domain == "localization"] == ["box"]
    assert "no room" in done.out


def test_real_smears(shared_data, tmp_path, blobs):
    smears = shared_data / "smears"
    vialscope("tasks", "build", smears / "boxes.csv", "-o", tmp_path)
    tasks = read_tasks(str(tmp_path / "tasks.jsonl"), blobs).tasks
    counted = answers(tasks, "counting (direct)")
    for published in read_tasks(str(smears), blobs).tasks:
        assert counted[published.images[0].name, "Platelets"] == published.answer
    with (smears / "boxes.csv").open() as file:
        objects = Counter((row["image"], row["label"]) for row in csv.DictReader(file))
    assert answers(tasks, "localization (direct)").keys() == {key for key, n in objects.items() if n == 1}
    ranks = central_ranks(tasks)
    assert ranks.total() >= 15
    assert max(ranks.values()) <= ranks.total() / 3


def test_a_table_of_boxes_drawn_on_an_image_of_another_size_is_refused(build):
    table = "filename,width,height,class,xmin,ymin,xmax,ymax\n0.png,{},spore,10,20,40,60\n".format
    assert "drawn on 150 × 100" in build({"b.csv": table("150,100")}, expect=2).err
    for size in ("300,200", "30,40"):  # the image's, or the box's
        located = answers(build({"b.csv": table(size)}).tasks, "localization (direct)")
        assert located == {("0.png", "spore"): "[10, 20, 40, 60]"}
