import re
from pathlib import Path

import pytest

from sensemble import recipes
from sensemble.core.settings import read_yaml
from sensemble.data.schema import Schema
from sensemble.ensemble.tree import TreeFile
from sensemble.search.study import Study
from sensemble.trainers import FEATURES, LOSSES, MODELS, TRANSFORMS
from sensemble.trainers.key_reference import reference
from sensemble.trainers.recipe import Recipe
from sensemble.workflows.ablate import Ablation
from sensemble.workflows.plans import Plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_files_shown_in_the_manual_are_valid(tmp_path):
    for block in (block for page in PAGES for block in blocks(page, "(?:yaml|python)")):
        if named := re.match(r"# (\w+\.\w+)\n", block):
            (tmp_path / named[1]).write_text(block)
    assert Schema.load(tmp_path / "schema.yaml").class_groups
    assert TreeFile.parse({"tree": read_yaml(tmp_path / "tree.yaml")}, "").tree.children
    assert Plan.load(recipes.find(tmp_path / "pair.yaml"), {}).members
    assert Study.load(recipes.find(tmp_path / "rates.yaml"), {}, {}).distributions
    assert Ablation.load(tmp_path / "changes.yaml", None, {}, {}).against
    assert Recipe.from_settings(recipes.resolve(tmp_path / "heads.yaml")).heads["phase"].pool
    assert "triplet" in Recipe.from_settings(recipes.resolve(tmp_path / "mine.yaml")).loss
    assert (
        Recipe.from_settings(recipes.resolve(tmp_path / "negated.yaml")).augment.active[-1].p == 0.2
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
        headings = re.findall(
            r"^#+ (.*)", (page.parent / file).read_text(errors="ignore"), re.MULTILINE
        )
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings),
        ]


def test_the_manual_explains_every_part():
    text = "".join((ROOT / "docs" / page).read_text() for page in ("features.md", "training.md"))
    for registry in (FEATURES, LOSSES, MODELS, TRANSFORMS):
        assert [name for name in registry.available() if f"`{name}`" not in text] == []


def test_the_reference_is_that_of_the_code():
    assert (ROOT / "docs" / "keys.md").read_text() == reference(), "sensemble keys > docs/keys.md"


def test_every_key_is_explained_on_its_own_line_or_on_that_of_its_part():
    rows = re.findall(r"^\| \**`(\S+)`\** \|.*\| (.*) \|$", reference(), re.MULTILINE)
    meanings, bare = dict(rows), [key.rpartition(".") for key, meaning in rows if not meaning]
    assert len(rows) > 200
    assert [
        (part, name) for part, _, name in bare if f"`{name}`" not in meanings.get(part, "")
    ] == []
