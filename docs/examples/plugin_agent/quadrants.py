"""An agent that shows the model the first image and its four quarters, enlarged, in one call."""

CUT = """
from PIL import Image
image = Image.open("image.png")
x, y = image.width // 2, image.height // 2
for number, (left, top) in enumerate([(0, 0), (x, 0), (0, y), (x, y)]):
    image.crop((left, top, left + x, top + y)).resize(image.size).save(f"quarter{number}.png")
"""


class Quadrants:
    async def solve(self, session):
        await session.write("cut.py", CUT)
        cut = await session.run("python3 cut.py")
        if cut.exit_code != 0:
            raise RuntimeError(cut.output)
        paths = [*session.images, *(f"quarter{number}.png" for number in range(4))]
        images = [await session.image(path) for path in paths]
        note = "The last four images are the first one's quarters. Your reply will be saved as answer.txt."
        text = {"type": "text", "text": f"{session.prompt}\n\n{note}"}
        reply = await session.ask([{"role": "user", "content": [*images, text]}])
        await session.write("answer.txt", reply["content"] or "")
