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
            (lab / name).parent.mkdir(parents=True, exist_ok=True)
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
    "typo", ["rust spore.", "Rust_spore", "rust-spore", "ｒｕｓｔ\xa0spore", "rust spore\u200b"]
)
def test_one_class_in_two_spellings_is_counted_once(build, typo):
    rows = [f"0.png,{label},{x},1,{x + 9},9" for x, label in enumerate(["rust spore", typo, "rust spore"])]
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


def coco_with(**fields):
    document = json.loads(coco((0, 1, [100, 90, 100, 20])))
    document["annotations"][0] |= fields
    return json.dumps(document)


def studio_task(*results, image="/data/upload/3/1a2b3c4d-0.png", **more):
    about = {"from_name": "label", "original_width": 300, "original_height": 200, "image_rotation": 0}
    annotations = [{"result": [about | result for result in results]}]
    return {"id": 1, "data": {"image": image}, "annotations": annotations} | more


def studio(value):
    return {"export.json": json.dumps([studio_task({"value": value})])}


PERCENT = {"x": 140 / 3, "y": 25, "width": 20 / 3, "height": 50}
SHORT_FORM = [PERCENT | {"rectanglelabels": ["spore"], "original_width": 300, "original_height": 200}]
CVAT_ATTRIBUTE = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
ROTATED_VOC = "<robndbox><cx>150</cx><cy>100</cy><w>100</w><h>20</h><angle>1.5708</angle></robndbox>"
YOLO_LINE = "1 0.5 0.5 0.066667 0.5\n"
ONE_BOX = {
    "COCO, rotated": {"c.json": coco_with(attributes={"rotation": 90.0})},
    "COCO, listed attributes": {"c.json": coco_with(attributes=[{"name": "rotation", "value": 90}])},
    "COCO, outlined": {
        "c.json": coco_with(bbox=[140, 50, 20, 100], segmentation=[[141, 50, 160, 60, 150, 149]])
    },
    "CVAT's names": {"b.csv": "image,label,xtl,ytl,xbr,ybr,Rotation (deg)\n0.png,spore,100,90,200,110,90"},
    "from x0": {"b.csv": "image,label,x0,y0,x1,y1,width,height\n0.png,spore,140,50,160,150,20,100"},
    "percent as a unit": {"b.csv": "image,label,x1,y1,x2,y2,unit\n0.png,spore,46.67,25,53.33,75,percent"},
    "table, rotated": {"b.csv": "image,label,xmin,ymin,xmax,ymax,rotation\n0.png,spore,100,90,200,110,270"},
    "CVAT's VOC": {
        "0.xml": voc("0.png", ("spore", 100, 90, 200, 110)).replace("</object>", f"{CVAT_ATTRIBUTE}</object>")
    },
    "roLabelImg": {"0.xml": f"<annotation><object><name>spore</name>{ROTATED_VOC}</object></annotation>"},
    "percent beside sizes": {
        "b.csv": "image,label,x,y,width,height,original_width,original_height\n"
        "0.png,spore,46.67,25,6.67,50,300,200"
    },
    "percent cells": {"b.csv": "image,label,x1,y1,x2,y2\n0.png,spore,46.67%,25%,53.33%,75%"},
    "percent headers": {"b.csv": "image,label,x (%),y (%),w (%),h (%)\n0.png,spore,46.67,25,6.67,50"},
    "ImageJ": {"b.csv": "image,label,X,Y,BX,BY,Width,Height,Angle\n0.png,spore,150.2,99.1,140,50,20,100,88"},
    "centres": {"b.csv": "image,label,x_center,y_center,width,height\n0.png,spore,150,100,20,100"},
    "YOLO": {"labels/0.txt": YOLO_LINE, "labels/classes.txt": "hypha\r\nspore\r\n"},
    "YOLO polygon": {"labels/0.txt": "0 .5 .25 .5333 .5 .5 .75 .4667 .5", "labels/obj.names": "spore"},
    "Label Studio": studio(PERCENT | {"rotation": 0, "rectanglelabels": ["spore"]}),
    "Label Studio, rotated": studio(
        {"x": 160 / 3, "y": 25, "width": 100 / 3, "height": 10, "rotation": 90, "rectanglelabels": ["spore"]}
    ),
    "Label Studio polygon": studio(
        {"points": [[50, 25], [53.33, 50], [46.67, 75]], "polygonlabels": ["spore"]}
    ),
    "Label Studio ellipse": studio(
        {"x": 50, "y": 50, "radiusX": 50 / 3, "radiusY": 5, "rotation": 90, "ellipselabels": ["spore"]}
    ),
    "Label Studio, labels apart": {
        "export.json": json.dumps(
            [
                studio_task(
                    {"id": "r", "value": PERCENT}, {"id": "r", "value": PERCENT | {"labels": ["spore"]}}
                )
            ]
        )
    },
    "JSON-MIN": {
        "export.json": json.dumps(
            [{"image": "/data/local-files/?d=lab/0.png", "annotation_id": 4, "label": SHORT_FORM}]
        )
    },
    "Label Studio CSV": {
        "export.csv": 'annotation_id,image,label\n4,s3://b/0.png,"{}"'.format(
            json.dumps(SHORT_FORM).replace('"', '""')
        )
    },
}


@pytest.mark.parametrize("form", ONE_BOX)
def test_one_box_in_every_form(build, form):
    located = answers(build(ONE_BOX[form]).tasks, "localization (direct)")
    assert located == {("0.png", "spore"): "[140, 50, 160, 150]"}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            {"c.json": coco().replace('"1.png", "width": 301', '"0.png", "width": 300')},
            "are both the file 0.png",
        ),
        ({"a.csv": BOXES, "b.csv": BOXES.replace("10,20", "11,21")}, "already has boxes of spore"),
        ({"b.csv": "image,frame,x1,y1,x2,y2\n0.png,1,1,1,9,9\n0.png,2,2,2,9,9"}, "differ in frame"),
        ({"b.csv": "image,x,y,w,h,rotation\n0.png,100,90,100,20,30"}, "its corner or its centre"),
        ({"b.csv": "image,cx,cy,w,h,theta\n0.png,100,90,100,20,0.5"}, "may turn the box"),
        ({"b.csv": "image,x,y,width,height,confidence\n0.png,150,100,20,100,0.9"}, "often a centre"),
        ({"b.csv": "image,x,y,width,height\n0.png,46.67,25,6.67,50"}, "could be percentages"),
        ({"b.csv": "image,cx,cy,w,h,rotation\n0.png,100,90,100,20,1.571"}, "name it rotation_deg"),
        ({"b.csv": "image,x1,y1,x2,y2,angle_rad\n0.png,100,90,200,110,1"}, "may turn the box"),
        ({"b.csv": "image,x1,y1,x2,y2,x3,y3,x4,y4\n0.png,9,9,50,20,40,60,1,50"}, "more than two corners"),
        ({"b.csv": "image,x1,y1,x2,y2,unit\n0.png,9,9,50,20,µm"}, "has boxes in µm"),
        ({"c.json": coco_with(angle=90)}, "may turn the box"),
        ({"c.json": coco_with(segmentation=[[50, 80, 150, 80, 150, 100]])}, "going by its segmentation"),
        ({"b.csv": "image,BX,BY,Width,Height\n0.png,14.2,5.1,2.3,10.6"}, "remove the scale"),
        ({"b.csv": "image,stain\n0.png,2-Sep"}, "is a date"),
        ({"labels/0.txt": YOLO_LINE}, "add a classes.txt"),
        ({"labels/0.txt": YOLO_LINE, "labels/classes.txt": "spore"}, "0.txt, line 1: class '1' is not among"),
        ({"labels/0.txt": "0 150 100 20 100", "labels/classes.txt": "spore"}, "fractions"),
        ({"labels/0.txt": "0 .5 .5 .1 .1 .93", "labels/classes.txt": "spore"}, "confidence"),
        (studio({"x": 5, "y": "high", "width": 1, "height": 1}), "item 1: y 'high' is not a number"),
    ],
)
def test_boxes_that_could_be_read_in_two_ways_are_refused(build, files, cause):
    assert cause in build(files, expect=2).err


def test_centres_can_be_named(build):
    files = {"b.csv": "image,label,x,y,width,height,confidence\n0.png,spore,150,100,20,100,0.9"}
    tasks = build(files, "--column", "cx=x", "--column", "cy=y").tasks
    assert answers(tasks, "localization (direct)") == {("0.png", "spore"): "[140, 50, 160, 150]"}


@pytest.mark.parametrize("layout", ["{}/val", "val/{}"])
def test_a_yolo_image_has_no_objects_only_if_its_file_says_so(build, lab, layout):
    images, labels = (f"set/{layout.format(name)}" for name in ("images", "labels"))
    (lab / images).mkdir(parents=True)
    for name in ("0.png", "1.png", "2.png"):
        (lab / name).rename(lab / images / name)
    done = build(
        {"set/data.yaml": "names:\n  0: rod\n  1: no\n", f"{labels}/0.txt": YOLO_LINE, f"{labels}/1.txt": ""}
    )
    assert answers(done.tasks, "counting (direct)") == {("0.png", "no"): "1", ("1.png", "no"): "0"}
    assert "1 image with no label file" in done.out


def test_label_studio_s_choices_and_what_it_leaves_unknown(build):
    def box(x):
        return {"value": PERCENT | {"x": x, "rectanglelabels": ["spore"]}}

    tasks = [
        studio_task({"from_name": "host", "value": {"choices": [host]}}, image=f"{n}.png", id=n)
        for n, host in enumerate(HOSTS)
    ]
    tasks += [studio_task(box(5), image=f"{n}.png", id=n, annotations=[]) for n in range(5, 8)]
    tasks[0]["annotations"][0]["result"].append(box(5))
    tasks[6]["annotations"] = [{"result": [], "was_cancelled": True}]
    tasks[7]["annotations"] = [{"result": [box(5)]}, {"result": [box(5), box(20)]}]
    done = build({"export.json": json.dumps(tasks)})
    assert list(answers(done.tasks, "host").values()) == HOSTS
    assert list(answers(done.tasks, "counting (direct)").values()) == ["1", "0", "0", "0", "0"]
    assert "item 6, item 7: was skipped" in done.out
    assert "7.png has annotations that differ" in done.out
