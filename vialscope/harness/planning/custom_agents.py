"""Agents that an experiment defines: another agent with settings of its own, or a command."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from vialscope.agents.programs.command import CommandAgent, CommandAgentSpec
from vialscope.agents.registry import ABLATIONS, BUILT_IN, AgentChoice, choose_agent
from vialscope.agents.tools import ToolName
from vialscope.agents.wording import Wording
from vialscope.errors import InputError
from vialscope.harness.planning.settings import Cap, RolloutCount, UserPath, listed
from vialscope.models.gateway.traffic import ApiName
from vialscope.prompts import Prompts
from vialscope.records import LOOP, Record

_OF_A_COMMAND = ("command", "wire", "variables", "version")
_IN_PLACE_OF_THE_EXPERIMENTS = {"max_turns", "timeout", "command_timeout", "max_attempt_cost", "rollouts"}


class CustomAgent(Record):
    base: str | None = None
    tools: Annotated[tuple[ToolName, ...], BeforeValidator(listed)] | None = None
    prompts: UserPath | None = None
    image: str | None = Field(None, min_length=1)

    max_turns: int | None = Field(None, gt=0)
    timeout: float | None = Field(None, gt=0)
    command_timeout: float | None = Field(None, gt=0)
    max_attempt_cost: Cap = None
    rollouts: RolloutCount | None = None

    command: str | None = Field(None, pattern=r"\S")
    wire: ApiName | None = None
    variables: Annotated[dict[str, str], BeforeValidator(CommandAgentSpec.as_text)] = {}
    version: str | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if self.base is None and self.command is None:
            raise ValueError('give it a base, such as base = "loop", or a command')
        if self.base is None and self.wire is None:
            raise ValueError('a command needs its wire: "chat", "responses" or "anthropic"')
        if self.base and (misplaced := [name for name in _OF_A_COMMAND if getattr(self, name)]):
            raise ValueError(f"{misplaced[0]} is for a program of your own, and can't go with base")
        if self.tools == ():
            raise ValueError('tools is empty; an agent with no tools has base = "direct"')
        return self

    @property
    def overrides(self) -> dict[str, Any]:
        """Those of the experiment's settings that it has its own value for."""
        given = self.model_fields_set & _IN_PLACE_OF_THE_EXPERIMENTS
        return self.model_dump(include=given, exclude_none=True) | self.model_dump(
            include=given & {"max_attempt_cost"}  # where None is "no limit"
        )


def lineage(name: str, custom: Mapping[str, CustomAgent]) -> list[CustomAgent]:
    """The definitions that make an agent, its own last. A built-in agent has none."""
    names: list[str] = []
    while name in custom:
        if name in names:
            raise InputError(f"the custom agent {name} is based on itself")
        names.append(name)
        name = custom[name].base or ""
    return [custom[each] for each in reversed(names)]


def refuse_taken_names(custom: Mapping[str, CustomAgent], ablate: bool) -> None:
    for name, agent in custom.items():
        if name in BUILT_IN or (name in ABLATIONS and (agent.base or ablate)):
            raise InputError(f"{name} is a built-in agent; give yours another name")


def agent_named(name: str, custom: Mapping[str, CustomAgent]) -> AgentChoice:
    definitions = lineage(name, custom)
    if not definitions:
        return choose_agent(name, list(custom))
    try:
        return _defined(name, definitions, list(custom))
    except InputError as error:
        raise InputError(f"the custom agent {name}: {str(error).partition('. Repeat')[0]}") from error


def own_prompts(wording: Wording, agent: AgentChoice, definitions: Sequence[CustomAgent]) -> Wording:
    """Each folder goes on top of the experiment's. One that would change nothing is refused."""
    usable = replace(wording, step_by_step=True).templates(
        direct=not agent.in_sandbox, demonstrates=True, hints=True
    )
    for folder in (definition.prompts for definition in definitions if definition.prompts):
        given = Prompts(folder)
        if shared := sorted(name for name in given.replaced if name.startswith(("judge", "classifier"))):
            raise InputError(
                f"the custom agent {agent.name} can't have its own {shared[0]}.md, since all arms are graded "
                "alike; put it among the experiment's prompts"
            )
        if given.replaced.isdisjoint(usable):
            raise InputError(
                f"the custom agent {agent.name} uses none of the prompts in {folder}; "
                f"it uses {', '.join(f'{name}.md' for name in usable)}"
            )
        wording = replace(wording, prompts=wording.prompts.with_those_of(given))
    return wording


def _defined(name: str, definitions: Sequence[CustomAgent], custom_names: Sequence[str]) -> AgentChoice:
    first = definitions[0]
    if first.base:
        agent = choose_agent(first.base, custom_names).named(name)
    else:
        spec = CommandAgentSpec(**first.model_dump(include=set(CommandAgentSpec.model_fields)))
        agent = AgentChoice(name, CommandAgent(spec))
    for definition in definitions:
        if definition.tools:
            if agent.base != LOOP:
                raise InputError('tools can be chosen only with base = "loop"')
            agent = agent.with_tools(definition.tools)
        if definition.image:
            if agent.in_sandbox is None:
                raise InputError(f"{first.base} uses no sandbox, so it takes no image")
            agent = replace(agent, image=definition.image)
    return agent
