import pytest

from sensemble import SensembleError
from sensemble.core.settings import flatten, from_yaml, merge, parse_assignments, to_yaml


def test_assignments_are_typed():
    words = ["a=3", "b.c=3e-4", "d=false", "e=[1, 2]", "f=resnet18.a1_in1k"]
    expected = {"a": 3, "b.c": 0.0003, "d": False, "e": [1, 2], "f": "resnet18.a1_in1k"}
    assert parse_assignments(words) == expected


def test_dotted_and_nested_changes_merge_alike_and_leave_the_base_alone():
    base = {"a": {"b": 1, "c": {"d": 2}}}
    assert flatten(merge(base, {"a.c.d": 3, "a": {"e": 4}})) == {"a.b": 1, "a.c.d": 3, "a.e": 4}
    assert base == {"a": {"b": 1, "c": {"d": 2}}}


def test_another_kind_starts_afresh_whatever_the_order_of_the_keys():
    base = {"model": {"kind": "timm", "backbone": "resnet18"}}
    assert merge(base, {"model.width": 8, "model.kind": "mine"}) == {
        "model": {"width": 8, "kind": "mine"}
    }
    assert merge(base, {"model.kind": "timm"}) == base


def test_yaml_keeps_order_and_text():
    settings = {"z": "007", "a": {"no": "line\nbreak", "b": [1e-8, None]}}
    assert list(from_yaml(to_yaml(settings), "x").items()) == list(settings.items())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_yaml_as_windows_saves_it(encoding):
    assert from_yaml("a: é\r\nb: 1\r\n".encode(encoding), "x") == {"a": "é", "b": 1}


@pytest.mark.parametrize("text", ["a: 1\na: 2", "a: 1\n\tb: 2"])
def test_bad_yaml_names_the_line(text):
    with pytest.raises(SensembleError, match=r"my\.yaml, line 2"):
        from_yaml(text, "my.yaml")
