"""The agent workload for Harbor: an external agent and a verifier, both on litellm, as Harbor's own are."""

import json
import os
from pathlib import Path

import litellm
from harbor.agents.base import BaseAgent
from harbor.models.verifier.result import VerifierResult
from harbor.verifier.base import BaseVerifier

BRIEF = json.loads(Path(os.environ["BRIEF"]).read_text())


async def ask(model, messages, **more):
    return (await litellm.acompletion(model=model, messages=messages, **more)).choices[0].message


class Loop(BaseAgent):
    @staticmethod
    def name():
        return "loop"

    def version(self):
        return "1"

    async def setup(self, environment):
        pass

    async def run(self, instruction, environment, context):
        messages = [{"role": "user", "content": instruction}]
        while (reply := await ask(self.model_name, messages, tools=BRIEF["tools"])).tool_calls:
            (call,) = reply.tool_calls
            result = await environment.exec(json.loads(call.function.arguments)["command"])
            output = {"role": "tool", "tool_call_id": call.id, "content": result.stdout or ""}
            messages += [reply.model_dump(exclude_none=True), output]


class Judge(BaseVerifier):
    async def verify(self):
        answer = (await self.environment.exec("cat answer.txt")).stdout
        case = BRIEF["judge_prompt"].format(criterion=self.task.config.metadata["answer"], answer=answer)
        messages = [{"role": "system", "content": BRIEF["judge_system"]}, {"role": "user", "content": case}]
        reply = await ask(BRIEF["judge"], messages, response_format=BRIEF["judge_format"])
        return VerifierResult(rewards={"reward": int(json.loads(reply.content)["equivalent"])})
