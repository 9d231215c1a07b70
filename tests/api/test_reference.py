"""The package's public names, their docstrings, and the page that is made from them."""

import ast
import inspect
import subprocess
import sys
from dataclasses import fields

import pytest

import sensemble
from sensemble.workflows.picking import Pick
from tools import api_reference
from tools.api_reference import defined_in, entries, members, sections

DOCUMENTED = (
    "Workspace Dataset Fold Run SavedBlend RunLogger Leaderboard Predictions Predicted Quota "
    "DecodingReport Exported Analysis BlendPreview Progress"
)


def gaps(cls):
    """Name whatever a class's docstrings leave unexplained, or explain though it is gone."""
    for name, member in members(cls).items():
        parts = sections(member.doc)
        if not parts[""].endswith("."):
            yield f"{name}: summary"
        if member.function is not None:
            taken = list(inspect.signature(getattr(cls, name)).parameters)
            explained = [key.lstrip("*") for key in entries(parts.get("Args", ""))]
            if explained != [key for key in taken if key != "self"]:
                yield f"{name}: arguments"
            has_result = ast.unparse(member.function.returns) != "None"
            if has_result != bool(parts.get("Returns") or parts.get("Yields")):
                yield f"{name}: result"


@pytest.mark.parametrize("name", DOCUMENTED.split())
def test_every_public_member_explains_its_arguments_and_result(name):
    cls = getattr(sensemble, name)
    assert members(cls)
    assert list(gaps(cls)) == []


def test_gaps_in_docstrings_are_noticed(monkeypatch):
    monkeypatch.setitem(api_reference.INTERNAL, "WorkspaceBase", "")
    expected = {"folder: summary", "experiment: arguments", "experiment: result"}
    assert expected <= set(gaps(sensemble.Workspace))


def test_every_member_listed_as_internal_exists():
    classes = {base.__name__: base for cls in api_reference.exported() for base in cls.__mro__}
    for name, internal in api_reference.INTERNAL.items():
        assert set(internal.split()) - defined_in(classes[name]).keys() == set(), name


def test_the_page_is_current():
    page = api_reference.PAGE.read_text(encoding="utf-8")
    assert page == api_reference.reference(), "python -m tools.api_reference"
    for kept in ("Workspace.find", "Workspace.champion", "Workspace.leaderboard"):
        assert f"### {kept}\n" in page
    for kept in ("run_id", "status", "oof", "index"):
        assert f"| `{kept}` | The " in page
    assert "Workspace.stamp" not in page


def test_names_are_listed_at_once_and_imported_on_first_use():
    script = """
import sys, sensemble
assert {"Workspace", "Run", "Predictions", "Predictor"} <= set(dir(sensemble))
assert not {"numpy", "rich", "mlflow"} & set(sys.modules)
sensemble.Workspace, sensemble.Dataset, sensemble.Leaderboard, sensemble.Predicted
assert not {"pandas", "torch", "IPython"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert sorted(cls.__name__ for cls in api_reference.exported()) == sorted(sensemble.__all__)
    assert not hasattr(sensemble, "Worksapce")


@pytest.mark.parametrize(
    "call",
    [
        lambda ws, **options: ws.blend(**options),
        lambda ws, **options: ws.try_blend(**options),
        lambda ws, **options: ws.analysis().suggest("cv", **options),
        lambda ws, **options: ws.analysis().rehearse("cv", **options),
        lambda ws, **options: ws.analysis().scaling(**options),
        lambda ws, **options: ws.analysis().scouting(**options),
    ],
)
def test_each_filter_reaches_the_pick_under_its_name(ws, call, monkeypatch):
    def report(pick, *_):
        raise LookupError(pick)

    ws.add_data("table", {"label": ["a", "b"] * 6}, folds=2)
    monkeypatch.setattr(Pick, "candidates", report)
    options = {field.name: number for number, field in enumerate(fields(Pick), start=1)}
    for given in (options, {}):
        with pytest.raises(LookupError) as caught:
            call(ws, **given)
        assert caught.value.args == (Pick(**given),)
