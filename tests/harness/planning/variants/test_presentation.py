import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from tests.support.grading import a_field, a_task, stored
from vialscope.errors import InputError
from vialscope.harness.planning.variants import VariantSettings, present
from vialscope.store.blobs import Blobs
from vialscope.tasks.retrieval.duplicates import Duplicates
from vialscope.tasks.retrieval.ranking import best_first, by_similarity

WITH_EXAMPLE = ["one-shot", "random-shot", "retrieval"]


@pytest.fixture(scope="module")
def blobs(tmp_path_factory):
    return Blobs(tmp_path_factory.mktemp("blobs"))


@pytest.fixture(scope="module")
def task_with(blobs):
    def make(name, image, form="PNG", options=None, **fields):
        return a_task(f"answer {name}", id=name, images=stored(blobs, image, form, **options or {}), **fields)

    return make


@pytest.fixture(scope="module")
def tasks(task_with):
    return [task_with(f"t{n}", a_field(n), category="ab"[n % 2], source=f"s{n // 4}") for n in range(12)]


def presented(variant, tasks, pool, blobs, **settings):
    """For retrieval, each image is embedded closest to the next but one in the pool."""

    def on_a_circle(model, images, blobs, progress):
        order = list(dict.fromkeys(image.rendered.blob for task in (*pool, *tasks) for image in task.images))
        angles = {blob: np.log(10 + order.index(blob)) for blob in images}
        return {blob: np.array([np.cos(angle), np.sin(angle)], np.float32) for blob, angle in angles.items()}

    return present(variant, tasks, pool, blobs, VariantSettings(**settings), print, on_a_circle)


def partners(*arguments, **settings):
    found = presented(*arguments, **settings).items()
    return {name: one.images_from or one.demonstration.task_id for name, one in found}


def test_plain_variants_change_no_more_than_the_images(tasks, blobs):
    task = tasks[0]
    for variant, images in (("base", task.images), ("cot", task.images), ("no-image", ())):
        one = presented(variant, [task], [task], blobs)["t0"]
        assert (one.question.text, one.question.images, one.demonstration) == (task.question, images, None)
    with pytest.raises(InputError, match="one-shot"):
        presented("few-shot", tasks, tasks, blobs)


def test_retrieval_gives_the_most_similar_task_of_the_category_with_its_answer(tasks, blobs):
    tasks = [task.replace(source=None) for task in tasks]
    found = partners("retrieval", tasks, tasks, blobs)
    assert found == {f"t{n}": f"t{n + 2 if n < 10 else n - 2}" for n in range(12)}
    shown = presented("retrieval", tasks[:1], tasks, blobs)["t0"].demonstration
    assert (shown.answer, shown.question.images) == ("answer t2", tasks[2].images)
    assert shown.similarity == pytest.approx(np.cos(np.log(12 / 10)), abs=1e-4)


def test_one_shot_is_the_first_of_its_category_and_the_first_gets_the_second(tasks, blobs):
    expected = {f"t{n}": f"t{n % 2 if n > 1 else n + 2}" for n in range(12)}
    assert partners("one-shot", tasks, tasks, blobs, exclude_same_source=False) == expected


@pytest.mark.parametrize("variant", ["random-shot", "shuffled-image"])
def test_a_random_partner_hangs_on_the_seed_and_not_on_order_limit_or_growth(variant, tasks, blobs):
    found = partners(variant, tasks, tasks, blobs)
    assert all(name != other and int(name[1:]) % 2 == int(other[1:]) % 2 for name, other in found.items())
    assert max(Counter(found.values()).values()) < 5
    assert partners(variant, tasks[::-1], tasks[::-1], blobs) == found
    assert partners(variant, tasks, tasks, blobs, seed=1) != found
    before = partners(variant, tasks[:8], tasks[:8], blobs)
    assert all(found[name] in (other, "t8", "t9", "t10", "t11") for name, other in before.items())


def test_shuffled_image_keeps_the_question_and_looks_further_if_it_must(tasks, blobs):
    one = presented("shuffled-image", tasks[:1], tasks[:2], blobs)["t0"]
    assert (one.question.text, one.question.images, one.images_from) == (
        tasks[0].question,
        tasks[1].images,
        "t1",
    )


@pytest.mark.parametrize("variant", [*WITH_EXAMPLE, "shuffled-image"])
def test_no_partner_is_the_query_or_shares_its_image(variant, tasks, task_with, blobs):
    query, other = tasks[0], tasks[2]
    leaks = [
        query,
        query.replace(id="another question"),
        tasks[4].replace(images=tasks[4].images + query.images),
        task_with("smaller", a_field(0).resize((96, 72)), "JPEG", {"quality": 30}, category="a"),
    ]
    for seed in range(4):
        assert partners(variant, [query], [*leaks, other], blobs, seed=seed) == {"t0": "t2"}
    with pytest.raises(InputError, match="for the task t0"):
        presented(variant, [query], leaks, blobs)


@pytest.mark.parametrize("variant", WITH_EXAMPLE)
def test_the_same_source_is_left_out_on_request(variant, tasks, blobs):
    found = partners(variant, tasks, tasks, blobs, exclude_same_source=True)
    assert all(int(name[1:]) // 4 != int(other[1:]) // 4 for name, other in found.items())
    with pytest.raises(InputError, match=r"t0, t1, t2, t3.*from another source"):
        presented(variant, tasks[:4], tasks[:4], blobs, exclude_same_source=True)
    with pytest.raises(InputError, match="no source is given for the task t1"):
        presented(variant, tasks[:1], [tasks[1].replace(source=None)], blobs, exclude_same_source=True)


@pytest.mark.parametrize("variant", WITH_EXAMPLE)
def test_the_same_source_is_left_out_by_default_where_there_is_another(variant, tasks, blobs):
    def from_own_source(pool, **settings):
        found = partners(variant, pool, pool, blobs, **settings)
        return sum(int(name[1:]) // 4 == int(other[1:]) // 4 for name, other in found.items())

    assert from_own_source(tasks) == 0
    assert from_own_source(tasks[:4]) == 4
    assert from_own_source(tasks, exclude_same_source=False) > 0


def test_a_separate_pool_may_reuse_ids_and_must_match_the_kind(tasks, blobs):
    pool = [tasks[4].replace(kind="count"), tasks[2].replace(id="t0")]
    assert presented("one-shot", tasks[:1], pool, blobs)["t0"].demonstration.answer == "answer t2"
    with pytest.raises(InputError, match=r"for the task t1\..*pool"):
        presented("one-shot", tasks[:2], pool, blobs)


def test_the_missing_extra_is_named(tasks, blobs, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=r"\.\[retrieval\]"):
        present("retrieval", tasks, tasks, blobs, VariantSettings(), print)


def test_copies_are_told_from_lookalikes(tasks, task_with, blobs):
    field, same = a_field(0), Duplicates(blobs).share_an_image
    barred = field.copy()
    ImageDraw.Draw(barred).line((160, 136, 185, 136), "white", 2)
    copies = {
        "stretched": field.resize((300, 300)),
        "turned": field.rotate(90, expand=True),
        "mirrored": ImageOps.mirror(field),
        "dimmed": field.point(lambda level: level // 2),
        "trimmed": field.crop((10, 8, 182, 137)),
        "without its footer": field.crop((0, 0, 192, 130)),
        "with a scale bar": barred,
    }
    assert [name for name, copy in copies.items() if not same(tasks[0], task_with(name, copy, "WEBP"))] == []
    assert not any(same(tasks[0], other) for other in tasks[1:])

    black, darker, red = (
        task_with(name, Image.new("RGB", (9, 9), name)) for name in ("#020202", "black", "red")
    )
    assert (same(black, darker), same(black, red), same(black, tasks[0])) == (True, False, False)


def test_plates_that_share_only_a_rim_are_no_copies(task_with, blobs):
    def plate(seed):
        pen = ImageDraw.Draw(image := Image.new("L", (400, 400), 20))
        pen.ellipse((10, 10, 390, 390), 110, 255, 8)
        for x, y in np.random.default_rng(seed).integers(90, 310, (20, 2)).tolist():
            pen.circle((x, y), 5, 210)
        return image

    same, first = Duplicates(blobs).share_an_image, task_with("first", plate(0))
    assert not any(same(first, task_with("other", plate(seed))) for seed in (1, 2, 3))
    assert same(first, task_with("copy", plate(0).resize((300, 300)), "JPEG", {"quality": 10}))


def test_ten_thousand_images_are_searched_in_linear_memory(tasks):
    count, image = 10_000, tasks[0].images[0]
    twins = np.random.default_rng(0).normal(size=(count // 2, 32)).astype(np.float32).repeat(2, axis=0)
    vectors = {str(n): vector for n, vector in enumerate(twins)}
    pool = [
        tasks[0].model_copy(update={"images": [image.replace(rendered=image.rendered.replace(blob=name))]})
        for name in vectors
    ]
    tracemalloc.start()
    try:
        rows = enumerate(by_similarity(pool, pool, vectors))
        nearest = [next(best_first(scores, np.arange(count) != n)) for n, scores in rows if n % 97 == 0]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert nearest == [n ^ 1 for n in range(0, count, 97)]
    assert peak < count * count * 4 / 10


def test_the_whole_ranking_is_in_order():
    scores = np.random.default_rng(0).permutation(30).astype(float)
    assert [scores[index] for index in best_first(scores, scores % 2 == 0)] == list(range(28, -1, -2))


@pytest.mark.parametrize("squared", [ImageOps.pad, ImageOps.fit])
def test_a_copy_made_square_is_still_a_copy(squared, task_with, blobs):
    same = Duplicates(blobs).share_an_image
    wide = [a_field(number).resize((480, 270)) for number in range(2)]
    copy = task_with("copy", squared(wide[0], (224, 224)), "JPEG")
    original, other = (task_with("wide", field) for field in wide)
    assert (same(original, copy), same(copy, original), same(other, copy)) == (True, True, False)
