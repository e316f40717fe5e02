"""A gateway behind a real sandbox's relay, with the official SDKs as its clients."""

import base64
import io
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
import anthropic
import openai
from PIL import Image

from tests.support.metering import Rig
from tests.support.provider.server import MODELS
from vialscope.agents.attempt.journal_replay import JournalReplay
from vialscope.agents.attempt.sandbox_workspace import SandboxWorkspace
from vialscope.agents.attempt.step_recorder import StepRecorder
from vialscope.agents.base import Job
from vialscope.agents.programs.trajectory import TrajectoryBuilder
from vialscope.models.gateway.gateway import Gateway
from vialscope.models.metering.account import Account
from vialscope.records import Arm, Limits, Question, Task
from vialscope.sandbox.backends.registry import make_backend

WIRES = ("chat", "responses", "anthropic")
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"}


def png(colour="red", size=(40, 30)):
    Image.new("RGB", size, colour).save(saved := io.BytesIO(), "PNG")
    return saved.getvalue()


def encoded(data):
    return base64.b64encode(data).decode()


def data_url(data):
    return f"data:image/png;base64,{encoded(data)}"


def new_job(rig, model, *, max_turns=200, max_cost_usd=None, **settings):
    store = rig.store
    if not store.arms():
        store.add_task(Task(id="t", question="How many?", answer="4", images=()))
        store.add_arm(Arm(name="arm", model="m", label="m", agent="program"))
    attempt = store.add_attempt("arm", "t", 1 + len(list(store.attempts())))
    account = Account("solver", attempt.id, max_cost_usd, "How many?")
    return Job(
        Question(text="How many?", images=()),
        Limits(max_turns=max_turns, max_cost_usd=max_cost_usd),
        rig.model(MODELS.get(model, model), **settings),
        rig.pool,
        account,
        StepRecorder(store, attempt.id, account.clock),
        JournalReplay(store, account),
    )


@asynccontextmanager
async def local_workspace(job):
    sandbox = await make_backend("local").start()
    try:
        yield SandboxWorkspace(sandbox, job.recorder)
    finally:
        await sandbox.close()


@dataclass
class Door:
    rig: Rig
    job: Job
    gateway: Gateway
    workspace: SandboxWorkspace
    url: str
    openai: openai.AsyncOpenAI
    anthropic: anthropic.AsyncAnthropic
    http: aiohttp.ClientSession

    @property
    def model(self):
        return self.gateway.route.model

    def steps(self, kind=None):
        return [
            step for step in self.rig.store.steps(self.job.account.attempt_id) if kind in (None, step.kind)
        ]

    def body(self, wire, content="How many?", **more):
        messages = [{"role": "user", "content": content}]
        rest = {"chat": {"messages": messages}, "responses": {"input": messages}}
        return {"model": self.model, **rest.get(wire, {"messages": messages, "max_tokens": 1000}), **more}

    async def post(self, wire, content="How many?", *, headers=None, **more):
        """The status and the text."""
        async with self.http.post(
            self.url + PATHS[wire], json=self.body(wire, content, **more), headers=headers
        ) as reply:
            return reply.status, await reply.text()


@asynccontextmanager
async def open_door(rig, model, **settings):
    job = new_job(rig, model, **settings)
    async with local_workspace(job) as workspace:
        gateway = Gateway(
            job.model,
            job.pool,
            job.account,
            job.recorder.blobs,
            TrajectoryBuilder(job, workspace),
            max_turns=job.limits.max_turns,
            thread_headers=["thread-id"],
        )
        async with gateway.serving() as connect:
            url = f"http://127.0.0.1:{await workspace.sandbox.relay(connect)}"
            async with (
                openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="dummy", max_retries=0) as first,
                anthropic.AsyncAnthropic(base_url=url, api_key="dummy", max_retries=0) as second,
                aiohttp.ClientSession() as http,
            ):
                yield Door(rig, job, gateway, workspace, url, first, second, http)
