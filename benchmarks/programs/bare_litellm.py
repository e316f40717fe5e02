"""A limit: a workload's model calls, in a plain loop that keeps no record. Prints how many were right."""

import asyncio
import base64
import json
import os
from pathlib import Path

import litellm

BRIEF = json.loads(Path(os.environ["BRIEF"]).read_text())


async def ask(model, messages, **more):
    return (await litellm.acompletion(model=model, messages=messages, **more)).choices[0].message


async def direct(task):
    url = "data:image/png;base64," + base64.b64encode(Path(task["image"]).read_bytes()).decode()  # noqa: ASYNC240
    parts = [
        {"type": "image_url", "image_url": {"url": url}},
        {"type": "text", "text": BRIEF["direct_prompt"]},
    ]
    messages = [{"role": "system", "content": BRIEF["system"]}, {"role": "user", "content": parts}]
    return (await ask(BRIEF["model"], messages)).content


async def loop(task):
    """No command is run: each gets the output that it would have had."""
    messages = [{"role": "user", "content": BRIEF["agent_prompt"]}]
    outputs = iter(["image.png", "", task["answer"], ""])
    while (reply := await ask(BRIEF["model"], messages, tools=BRIEF["tools"])).tool_calls:
        (call,) = reply.tool_calls
        result = {"role": "tool", "tool_call_id": call.id, "content": next(outputs)}
        messages += [reply.model_dump(exclude_none=True), result]
    return call.function.arguments


async def is_right(task):
    answer = await (direct if BRIEF["agent"] == "direct" else loop)(task)
    case = BRIEF["judge_prompt"].format(criterion=task["answer"], answer=answer)
    messages = [{"role": "system", "content": BRIEF["judge_system"]}, {"role": "user", "content": case}]
    reply = await ask(BRIEF["judge"], messages, response_format=BRIEF["judge_format"])
    return json.loads(reply.content)["equivalent"]


async def main():
    waiting = iter(BRIEF["tasks"] * BRIEF["rollouts"])

    async def work():
        return sum([await is_right(task) for task in waiting])

    print(sum(await asyncio.gather(*(work() for _ in range(BRIEF["at_once"])))))


asyncio.run(main())
