"""The demo's dozen tasks, from the generators that need no extra."""

from pathlib import Path

from vialscope.authoring.generate.domains import find_domain
from vialscope.authoring.generate.kind import Difficulty
from vialscope.authoring.generate.plan import Recipe
from vialscope.authoring.generate.write import TASKS_FILE, image_path, task_line, write_tasks

_SEED = 1
_MENU: tuple[tuple[str, str, tuple[Difficulty, ...]], ...] = (
    ("cell counting", "nuclei_in_frame", ("easy", "easy", "medium", "hard", "hard")),
    ("cell counting", "colony_titre", ("easy", "easy", "easy")),
    ("other", "zone_diameter", ("easy", "medium", "hard", "hard")),
)


def write_demo_tasks(folder: Path) -> Path:
    """Return the tasks.jsonl. Tasks that an earlier demo left in the folder are used again."""
    chosen = [(domain, kind, level) for domain, kind, levels in _MENU for level in levels]
    recipes = [
        Recipe(f"{kind.split('_')[0]}-{number}", find_domain(domain), kind, level, _SEED, number)
        for number, (domain, kind, level) in enumerate(chosen, 1)
    ]
    tasks_file = folder / TASKS_FILE
    if tasks_file.is_file() and all((folder / image_path(recipe)).is_file() for recipe in recipes):
        lines = "".join(task_line(recipe, recipe.sample()) for recipe in recipes)
        if tasks_file.read_bytes() == lines.encode():
            return tasks_file
    return write_tasks(recipes, folder)
