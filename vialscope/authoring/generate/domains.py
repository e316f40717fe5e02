"""The benchmark's eight domains, and where the generators of each one live."""

import importlib
import importlib.util
import re
from dataclasses import dataclass
from typing import Any

from vialscope.authoring.generate.kind import Difficulty, QuestionKind
from vialscope.errors import InputError


@dataclass(frozen=True)
class Domain:
    name: str
    share: int  # its tasks among the 161 of VIALS
    package: str
    needs: tuple[str, ...] = ()  # modules that come with the `generate` extra

    def kinds(self, difficulty: Difficulty = "medium") -> tuple[QuestionKind[Any], ...]:
        """Imported on first use, so that a domain works without the libraries of the others."""
        questions = importlib.import_module(f"vialscope.authoring.generate.{self.package}.questions")
        return tuple(questions.EXPERT_KINDS if difficulty == "expert" else questions.KINDS)


DOMAINS = (
    Domain("phylogenetics", 23, "phylogenetics", ("Bio", "pycirclize")),
    Domain("flow cytometry", 23, "flow", ("flowutils",)),
    Domain("blotting", 23, "blots"),
    Domain("cell counting", 23, "cells"),
    Domain("plasmid maps", 21, "plasmids", ("Bio", "pycirclize")),
    Domain("protein structure", 21, "proteins", ("rdkit",)),
    Domain("molecular structure", 20, "molecules", ("rdkit",)),
    Domain("other", 7, "other"),
)


def find_domain(typed: str) -> Domain:
    name = " ".join(re.sub("[-_]", " ", typed).lower().split())
    for domain in DOMAINS:
        if domain.name == name:
            return domain
    raise InputError(f"There is no domain {typed!r}. Choose from: {', '.join(d.name for d in DOMAINS)}.")


def require_libraries(domains: list[Domain]) -> None:
    lacking = [domain.name for domain in domains if not _installed(domain)]
    if lacking:
        raise InputError(
            f"Generating {', '.join(lacking)} needs the extra `generate`: "
            "in the checkout, pip install '.[generate]'. "
            f"Without it, --domain can be: {', '.join(d.name for d in DOMAINS if _installed(d))}."
        )


def _installed(domain: Domain) -> bool:
    return all(importlib.util.find_spec(module) for module in domain.needs)
