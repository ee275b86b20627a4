"""The recipes in the docs load, and the reference names every option."""

import re
from pathlib import Path

from headwater.rules import asset_options, dag_options

DOCS = Path(__file__).parents[2] / "docs"


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_every_trap_has_a_recipe_that_loads_without_a_finding(project):
    intro, *recipes = (DOCS / "traps.md").read_text().split("\n## ")
    assert re.findall(r"\| \[(.*?)\]", intro) == [each.partition("\n")[0] for each in recipes]
    for number, recipe in enumerate(recipes):
        [source] = blocks(recipe, "python")
        project.write(f"recipe_{number}.py", source)
    project.write("headwater.toml", "\n".join(blocks("".join(recipes), "toml")))
    checked = project.check()
    assert (checked["errors"], checked["findings"]) == ([], [])
    assert len({dag["file"] for dag in checked["dags"]}) == len(recipes)


def test_the_reference_names_every_option():
    named = set(re.findall(r"`(\w+)`", (DOCS / "options.md").read_text()))
    assert {*dag_options.KEYS, *asset_options.KEYS} <= named
