"""The demo's dozen tasks, from the generators that need no extra."""

from pathlib import Path

from vialscope.authoring.generate.domains import find_domain
from vialscope.authoring.generate.kind import Difficulty
from vialscope.authoring.generate.plan import Recipe
from vialscope.authoring.generate.write import write_tasks

_SEED = 1
_TASKS: tuple[tuple[str, str, tuple[Difficulty, ...]], ...] = (
    ("cell counting", "nuclei_in_frame", ("easy", "easy", "medium", "hard", "hard")),
    ("cell counting", "colony_titre", ("easy", "easy", "easy")),
    ("other", "zone_diameter", ("easy", "medium", "hard", "hard")),
)


def write_demo_tasks(folder: Path) -> Path:
    """Return the tasks.jsonl. Its bytes are the same each time, so a demo's run can resume."""
    chosen = [(domain, kind, level) for domain, kind, levels in _TASKS for level in levels]
    recipes = [
        Recipe(f"{kind.split('_')[0]}-{number}", find_domain(domain), kind, level, _SEED, number)
        for number, (domain, kind, level) in enumerate(chosen, 1)
    ]
    return write_tasks(recipes, folder)
