"""The loop's tools. Whatever is wrong with a call goes back to the model as an error."""

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, WithJsonSchema

from vialscope.agents.attempt.sandbox_workspace import SandboxWorkspace
from vialscope.agents.base import Job
from vialscope.imaging.decode import upright_size
from vialscope.imaging.fit import Bounds
from vialscope.imaging.pages import ImageError
from vialscope.models.messages import Tool
from vialscope.records import Rectangle, ShownImage, Step, ToolCall
from vialscope.sandbox.client.command_result import CommandResult
from vialscope.sandbox.errors import SandboxFileError
from vialscope.store.blobs import Blobs
from vialscope.store.images import IMAGE_THREADS, View, store_view

ToolName = Literal["bash", "view_image"]
MAX_VIEWED_BYTES = 256_000_000


class _BashArguments(BaseModel):
    command: str


class _ViewArguments(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    path: str
    # More is taken than is asked for: models that must fill in every argument send [] for "no box".
    box: Annotated[
        tuple[float, float, float, float] | tuple[()] | None,
        WithJsonSchema(TypeAdapter(list[int]).json_schema()),
        Field(description="The part to see: [x1, y1, x2, y2] in the file's pixels. Leave out to see it all."),
    ] = None


def _tool(name: str, description: str, arguments: type[BaseModel]) -> Tool:
    """Without pydantic's titles and defaults, which would cost tokens in every request."""
    schema = arguments.model_json_schema()
    for part in (schema, *schema["properties"].values()):
        part.pop("title")
        part.pop("default", None)
    return Tool(name, description, schema)


TOOLS: dict[ToolName, Tool] = {
    "bash": _tool(
        "bash",
        "Run a command in a new bash shell in the task folder. Files persist between calls.",
        _BashArguments,
    ),
    "view_image": _tool("view_image", "Look at an image file, or at one part of it.", _ViewArguments),
}


def _clip_box(box: tuple[float, float, float, float], width: int, height: int) -> Rectangle:
    """Models often overshoot an edge. A box with nothing inside is left as it is, to be refused."""
    left, top, right, bottom = math.floor(box[0]), math.floor(box[1]), math.ceil(box[2]), math.ceil(box[3])
    inside = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
    return inside if inside[0] < inside[2] and inside[1] < inside[3] else (left, top, right, bottom)


def with_command(call: ToolCall) -> ToolCall:
    """Mark a well-formed `bash` call with its command, which `vialscope shell` can replay."""
    try:
        command = _BashArguments.model_validate_json(call.arguments).command
    except ValidationError:
        return call
    return call.replace(command=command) if call.name == "bash" else call


async def use_tool(
    call: ToolCall, job: Job, workspace: SandboxWorkspace, tools: Sequence[ToolName], enlarge_to: int
) -> Step:
    started = time.monotonic()
    try:
        if call.name not in tools:
            step = _error(f"there is no tool {call.name[:100]!r}; you have {' and '.join(tools)}")
        elif call.name == "bash":
            command = _BashArguments.model_validate_json(call.arguments).command
            step = command_step(await workspace.run(command, job.limits.command_timeout_s))
        else:
            arguments = _ViewArguments.model_validate_json(call.arguments)
            with job.account.clock.paused():
                step = await _view(arguments, job, workspace, enlarge_to)
    except ValidationError as error:
        step = _error(f"bad arguments for {call.name}: {_first_problem(error)}")
    except (SandboxFileError, ImageError) as error:
        step = _error(str(error))
    return step.replace(tool_call_id=call.id, seconds=time.monotonic() - started)


def command_step(result: CommandResult) -> Step:
    remarks = list(result.notes)
    if result.exit_code:
        remarks.append(f"exit code {result.exit_code}")
    lines = [result.output.rstrip("\n"), *(f"[{remark}]" for remark in remarks)]
    return Step(
        kind="tool_result",
        text="\n".join(filter(None, lines)) or "[no output]",
        exit_code=result.exit_code,
        failed=result.exit_code != 0,
    )


async def _view(arguments: _ViewArguments, job: Job, workspace: SandboxWorkspace, enlarge_to: int) -> Step:
    data = await workspace.sandbox.read_file(arguments.path, max_bytes=MAX_VIEWED_BYTES, follow_links=True)
    index = workspace.task_image(data)
    box = None
    if index is not None and not arguments.box:
        # The very bytes that `direct` sends, so that the two modes see the same thing.
        whole = job.question.images[index].rendered
        (image,) = await job.model.fit([whole])
        view = View(image, (whole.width, whole.height), (), is_scaled=image != whole)
    else:
        bounds = replace(job.model.spec.effective_image_limits.bounds(), enlarge_to=enlarge_to)
        work = IMAGE_THREADS.submit(_store_view, data, arguments, job.recorder.blobs, bounds)
        view, box = await asyncio.wrap_future(work)
    left, top, right, bottom = box or (0, 0, *view.file_size)
    size, image = (right - left, bottom - top), view.image

    remarks = [f"{arguments.path} is {view.file_size[0]}x{view.file_size[1]} pixels", *view.notes]
    if box:
        remarks.append(f"this is the part {list(box)}")
    if (image.width, image.height) != size:
        offset = f" and add ({left}, {top})" if left or top else ""
        remarks.append(
            f"shown {'reduced' if image.width < size[0] else 'enlarged'} to {image.width}x{image.height}, so "
            f"multiply a position in this view by {max(size) / max(image.width, image.height):.4g}{offset} "
            "to get the file's pixels, which `box` and your answer use"
        )
    elif enlarge_to:  # an arm of the first release is not told
        remarks.append(
            "shown at full size"
            + (f", so add ({left}, {top}) to a position in this view" if left or top else "")
        )
    shown = ShownImage(
        rendered=image,
        resized_from=size if view.is_scaled and not (enlarge_to and image.width > size[0]) else None,
        path=arguments.path,
        task_image=index,
        box=box,
    )
    return Step(kind="tool_result", text="; ".join(remarks) + ".", images=(shown,))


def _store_view(
    data: bytes, arguments: _ViewArguments, blobs: Blobs, bounds: Bounds
) -> tuple[View, Rectangle | None]:
    box = _clip_box(arguments.box, *upright_size(data)) if arguments.box else None
    return store_view(data, blobs, box=box, bounds=bounds), box


def _error(message: str) -> Step:
    return Step(kind="tool_result", text=f"Error: {message}", failed=True)


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    if problem["loc"][:1] == ("box",):
        return "box must be four numbers, [x1, y1, x2, y2]"
    return ": ".join([*map(str, problem["loc"][:1]), problem["msg"]])
