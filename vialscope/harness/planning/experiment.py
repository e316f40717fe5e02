"""An experiment's settings, from flags, Python keywords or experiment.toml. All three use the same names."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from vialscope.agents.programs.command import variables_as_text
from vialscope.agents.tools import ToolName
from vialscope.environment import expand_home
from vialscope.errors import InputError
from vialscope.harness.planning.variants import VariantSettings
from vialscope.models.gateway.traffic import ApiName
from vialscope.models.spec import ModelSpec
from vialscope.records import Limits, Record
from vialscope.sandbox.resources import Resources

DEFAULT_MAX_COST_USD = 25.0
_LIMITS = Limits()


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Mapping) else value


def _parse_dollars(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return None if value.strip().lower() == "none" else value.strip().removeprefix("$")


UserPath = Annotated[Path, AfterValidator(lambda path: Path(expand_home(path)))]
Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Cap = Annotated[Annotated[float, Field(gt=0)] | None, BeforeValidator(_parse_dollars)]
RolloutCount = Annotated[int, Field(gt=0, le=1000)]


def _model_from_name(value: Any) -> Any:
    return {"model": value} if isinstance(value, str) else value


NamedModel = Annotated[ModelSpec, BeforeValidator(_model_from_name)]


class ModelEntry(ModelSpec):
    """A model under test."""

    name: str | None = Field(None, min_length=1)  # starts its arms' names; default: the model's
    agents: Names | None = None  # default: the experiment's
    arm_names: dict[str, str] = {}  # by agent, in place of NAME:AGENT

    @property
    def label(self) -> str:
        return self.name or self.model

    @property
    def spec(self) -> ModelSpec:
        return ModelSpec(**{field: getattr(self, field) for field in ModelSpec.model_fields})


_COMMAND_SETTINGS = ("command", "wire", "variables", "version")
_OVERRIDABLE = {"max_turns", "timeout", "command_timeout", "max_attempt_cost", "rollouts"}


class CustomAgent(Record):
    base: str | None = None
    tools: Annotated[tuple[ToolName, ...], BeforeValidator(_as_list)] | None = None
    prompts: UserPath | None = None
    image: str | None = Field(None, min_length=1)

    max_turns: int | None = Field(None, gt=0)
    timeout: float | None = Field(None, gt=0)
    command_timeout: float | None = Field(None, gt=0)
    max_attempt_cost: Cap = None
    rollouts: RolloutCount | None = None

    command: str | None = Field(None, pattern=r"\S")
    wire: ApiName | None = None
    variables: Annotated[dict[str, str], BeforeValidator(variables_as_text)] = {}
    version: str | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if self.base is None and self.command is None:
            raise ValueError('give it a base, such as base = "loop", or a command')
        if self.base is None and self.wire is None:
            raise ValueError('a command needs its wire: "chat", "responses" or "anthropic"')
        if self.base and (misplaced := [name for name in _COMMAND_SETTINGS if getattr(self, name)]):
            raise ValueError(f"{misplaced[0]} is for a program of your own, and can't go with base")
        if self.tools == ():
            raise ValueError('tools is empty; an agent with no tools has base = "direct"')
        return self

    @property
    def overrides(self) -> dict[str, Any]:
        """Those of the experiment's settings that it has its own value for."""
        given = self.model_fields_set & _OVERRIDABLE
        return self.model_dump(include=given, exclude_none=True) | self.model_dump(
            include=given & {"max_attempt_cost"}  # where None is "no limit"
        )


def definitions_of(name: str, custom: Mapping[str, CustomAgent]) -> list[CustomAgent]:
    """The definitions that make an agent, its own last. A built-in agent has none."""
    names: list[str] = []
    while name in custom:
        if name in names:
            raise InputError(f"the custom agent {name} is based on itself")
        names.append(name)
        name = custom[name].base or ""
    return [custom[each] for each in reversed(names)]


class Experiment(Record):
    tasks: str | None = None
    models: Annotated[
        tuple[Annotated[ModelEntry, BeforeValidator(_model_from_name)], ...], BeforeValidator(_as_list)
    ] = ()
    agents: Names = ("direct", "loop")
    variants: Names = ()
    ablate: bool = False
    max_votes: int = Field(15, ge=3, le=1000)
    rollouts: RolloutCount = 3
    output: UserPath = Path("runs/run")  # replaced by a name taken from the tasks
    concurrency: int = Field(8, gt=0, le=10_000)

    limit: int | None = Field(None, gt=0)
    task_ids: Names = ()
    domains: Names = ()
    columns: dict[str, str] = {}

    judge: NamedModel | None = None  # default: the run's present judge, or one from model_choice
    classifier: NamedModel | None = None
    classifier_fallback: NamedModel | None = None
    prices: UserPath | dict[str, Any] | None = None  # a file, or its tables in place
    prompts: UserPath | None = None
    confidence: bool = False

    max_cost: Cap = DEFAULT_MAX_COST_USD
    max_attempt_cost: Cap = _LIMITS.max_cost_usd
    max_turns: int = Field(_LIMITS.max_turns, gt=0)
    timeout: float = Field(_LIMITS.timeout_s, gt=0)
    command_timeout: float = Field(_LIMITS.command_timeout_s, gt=0)
    retry: Annotated[
        tuple[Literal["no_answer", "no_response", "limit", "error"], ...], BeforeValidator(_as_list)
    ] = ()

    allow_changes: Annotated[
        tuple[Literal["endpoint", "sandbox", "image"], ...], BeforeValidator(_as_list)
    ] = ()

    amend: bool = False
    reason: str | None = Field(None, max_length=2000)  # for the amendment

    sandbox: str = "docker"
    image: str | None = None
    resources: Resources = Resources()
    variant_settings: VariantSettings = VariantSettings()
    custom_agents: dict[str, CustomAgent] = {}

    @property
    def limits(self) -> Limits:
        return Limits(
            max_turns=self.max_turns,
            timeout_s=self.timeout,
            command_timeout_s=self.command_timeout,
            max_cost_usd=self.max_attempt_cost,
        )

    def agents_of(self, model: ModelEntry) -> tuple[str, ...]:
        return self.agents if model.agents is None else model.agents

    def has_explicit(self, cap: Literal["max_cost", "max_attempt_cost"]) -> bool:
        used = {name for model in self.models for name in self.agents_of(model)}
        own = (each for name in used for each in definitions_of(name, self.custom_agents))
        if cap == "max_attempt_cost" and any(each.max_attempt_cost for each in own):
            return True
        return cap in self.model_fields_set and getattr(self, cap) is not None


def make_experiment(source: str, settings: Mapping[str, Any]) -> Experiment:
    """`source` is TASKS or an experiment file; `settings` take precedence over the file's."""
    source = expand_home(source)
    if Path(source).suffix.lower() == ".toml":
        return load_experiment(Path(source), settings)
    return _validated({"tasks": source, "output": _default_output(source), **settings}, "")


def settings_from(file: Path | None, flags: Mapping[str, Any]) -> Experiment:
    given = {name: value for name, value in flags.items() if value is not None}
    return load_experiment(file, given) if file else make_experiment("", given)


def load_experiment(path: Path, settings: Mapping[str, Any] | None = None) -> Experiment:
    """Paths in the file are relative to it."""
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    _resolve_paths(written, path.parent)
    written = {"output": _default_output(str(path)), **written}
    from_file = _validated(written, f"{path}: ")
    return _validated(written | _with_file_entries(from_file, settings or {}), "")


def _resolve_paths(written: dict[str, Any], folder: Path) -> None:
    places = [(written, key) for key in ("tasks", "output", "prices", "prompts")]
    if isinstance(custom := written.get("custom_agents"), dict):
        places += [(agent, "prompts") for agent in custom.values()]
    for table, key in [*places, (written.get("variant_settings"), "pool")]:
        value = table.get(key) if isinstance(table, dict) else None
        on_hub = key in ("tasks", "pool") and (value == "vials" or str(value).startswith("hf://"))
        if table and isinstance(value, str) and not on_hub:
            if any(character < " " for character in value):
                raise InputError(f"{key}: between double quotes a \\ starts an escape; write the path with /")
            table[key] = str(folder / expand_home(value.replace("\\", "/")))


def _with_file_entries(from_file: Experiment, settings: Mapping[str, Any]) -> dict[str, Any]:
    """A flag that names one of the file's models means that entry, with its endpoint and parameters."""
    merged = dict(settings)
    if "models" in merged:
        merged["models"] = [
            entry
            for name in _as_list(merged["models"])
            for entry in [model for model in from_file.models if name in (model.label, model.model)] or [name]
        ]
    if "agents" in merged:
        entries = _validated({"models": merged.get("models", from_file.models)}, "").models
        merged["models"] = [entry.replace(agents=None) for entry in entries]
    if from_file.judge and merged.get("judge") == from_file.judge.model:
        del merged["judge"]
    return merged


def _default_output(source: str) -> Path:
    """Named after the source, so that the same command finds the same run again."""
    path = Path(source.removeprefix("hf://").partition("?")[0])
    generic = path.stem.lower() in ("tasks", "metadata", "experiment", "", "..")
    name = (path.resolve().parent if path.suffix else path.resolve()).name if generic else path.stem
    return Path("runs") / (name or "run")


def _validated(values: Mapping[str, Any], origin: str) -> Experiment:
    try:
        return Experiment.model_validate(values)
    except ValidationError as error:
        # The values stay out of the message, since a misplaced one may be a key.
        own = (fault for fault in error.errors() if fault["type"] != "default_factory_not_called")
        faults = [origin + _describe_fault(fault["loc"], fault["type"], fault["msg"]) for fault in own]
        raise InputError("\n".join(dict.fromkeys(faults))) from None


def _describe_fault(location: tuple[int | str, ...], kind: str, message: str) -> str:
    names = [f"#{part + 1}" if isinstance(part, int) else part for part in location if "[" not in str(part)]
    setting = " ".join(names) or str(location[-1])
    if kind != "extra_forbidden":
        return f"{setting}: {message.removeprefix('Value error, ')}"
    if "key" in str(location[-1]).lower():
        return f"{setting}: keys don't go in files; name the variable that holds it in key_variable"
    if len(names) > 1 and names[-1] in Experiment.model_fields:
        return f"{setting}: this setting goes at the top of the file, above the first table"
    return f"{setting}: there is no such setting"
