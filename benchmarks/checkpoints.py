"""What it costs to bring a sandbox back, from snapshots or by running its commands again.

python -m benchmarks.checkpoints [--sandbox docker] [--turns 100]

Each turn crops a megapixel from a 6-megapixel image with Python. Every tenth also draws a random sample.
"""

import argparse
import asyncio
import io
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.sandboxes import open_sandbox
from vialscope.sandbox.snapshots import FOLDER, Snapshots, SnapshotStore
from vialscope.store.folder import open_run


def micrograph():
    noise = np.random.default_rng(0).normal(0, 3, (2000, 3000))
    field = 120 + 80 * np.outer(np.sin(np.arange(2000) / 40), np.sin(np.arange(3000) / 55)) + noise
    Image.fromarray(field.astype("uint8")).convert("RGB").save(saved := io.BytesIO(), "PNG")
    return saved.getvalue()


def command(turn):
    box = (19 * turn % 2000, 9 * turn % 1000)
    crop = f"Image.open('image.png').crop({(*box, box[0] + 1000, box[1] + 1000)}).save('crop{turn}.png')"
    sample = f"; shuf -i 1-1000000 -n 20 >sample{turn}" if turn % 10 == 0 else ""
    return f'python3 -c "from PIL import Image; {crop}"{sample}'


async def timed(work):
    began = time.perf_counter()
    return await work, time.perf_counter() - began


async def run_all(sandbox, turns, after_each=None):
    for turn in range(turns):
        assert (await sandbox.run(command(turn), deadline_s=600)).exit_code == 0
        if after_each:
            await after_each()


async def task_files(sandbox):
    entries = (await Snapshots(sandbox, None).scan()).entries
    return {name: entry.content for name, entry in entries.items() if name.startswith("task/")}


async def measure(kind, turns, run):
    image, store, taken = micrograph(), SnapshotStore(run), []
    async with open_sandbox(kind) as sandbox:
        await sandbox.write_file("image.png", image)
        snapshots = Snapshots(sandbox, store)
        await snapshots.take()

        async def take():
            cpu = time.process_time()
            taken.append((*await timed(snapshots.take()), time.process_time() - cpu))

        await run_all(sandbox, turns, take)
        original = await task_files(sandbox)
    stored = sum(file.stat().st_size for file in (run.folder / FOLDER).rglob("*") if file.is_file())
    each_ms, cpu_ms = (1000 * statistics.median(one[column] for one in taken) for column in (1, 2))
    print(
        f"snapshot: {each_ms:.0f} ms a turn, {cpu_ms:.0f} ms of it driver CPU; {stored / 1e6:.0f} MB in all"
    )

    digest = taken[-1][0]
    ways = {
        "from snapshots": lambda sandbox: Snapshots(sandbox, store).restore(digest, store.load(digest)),
        "by replay": lambda sandbox: run_all(sandbox, turns),
    }
    for name, way in ways.items():
        async with open_sandbox(kind) as sandbox:
            await sandbox.write_file("image.png", image)
            _, seconds = await timed(way(sandbox))
            now = await task_files(sandbox)
        wrong = sum(now.get(file) != content for file, content in original.items())
        print(f"back {name}: {seconds:.1f} s; {wrong} of {len(original)} files differ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", default="docker")
    parser.add_argument("--turns", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, open_run(Path(folder, "run"), "create") as run:
        asyncio.run(measure(options.sandbox, options.turns, run))


if __name__ == "__main__":
    main()
