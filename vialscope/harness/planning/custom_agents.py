"""Agents that an experiment defines: another agent with settings of its own, or a command."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from vialscope.agents.programs.agent import ProgramAgent
from vialscope.agents.programs.command import CommandProgram
from vialscope.agents.prompt_builder import PromptBuilder
from vialscope.agents.registry import ABLATIONS, RESERVED_NAMES, AgentSpec, choose_agent
from vialscope.errors import InputError
from vialscope.harness.planning.experiment import CustomAgent, definitions_of
from vialscope.prompts import Prompts
from vialscope.records import LOOP


def refuse_taken_names(custom: Mapping[str, CustomAgent], ablate: bool) -> None:
    for name, agent in custom.items():
        if name in RESERVED_NAMES or (name in ABLATIONS and (agent.base or ablate)):
            raise InputError(f"{name} is a built-in agent; give yours another name")


def resolve_agent(name: str, custom: Mapping[str, CustomAgent]) -> AgentSpec:
    definitions = definitions_of(name, custom)
    if not definitions:
        return choose_agent(name, list(custom))
    try:
        return _build_agent(name, definitions, list(custom))
    except InputError as error:
        raise InputError(f"the custom agent {name}: {str(error).partition('. Repeat')[0]}") from error


def with_custom_prompts(
    prompt_builder: PromptBuilder, agent: AgentSpec, definitions: Sequence[CustomAgent]
) -> PromptBuilder:
    """Each folder goes on top of the experiment's. One that would change nothing is refused."""
    usable = replace(prompt_builder, step_by_step=True).templates(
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
        prompt_builder = replace(prompt_builder, prompts=prompt_builder.prompts.with_replacements_of(given))
    return prompt_builder


def _build_agent(name: str, definitions: Sequence[CustomAgent], custom_names: Sequence[str]) -> AgentSpec:
    first = definitions[0]
    if first.base:
        agent = choose_agent(first.base, custom_names).named(name)
    else:
        assert first.command
        assert first.wire
        program = CommandProgram(first.command, (first.wire,), first.variables, first.version, first.image)
        agent = AgentSpec(name, ProgramAgent(program))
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
