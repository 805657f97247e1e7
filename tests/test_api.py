"""docs/api.md is the promise, and the code must keep it."""

import inspect
import re
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

import pytest

import unsweep

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text()
CALLS = dict(re.findall(r"^\| `([\w.]+)\((.*?)\)` \|", PAGE, re.MULTILINE))
TYPES = dict(re.findall(r"^\| `(\w+)` \|(.*)", PAGE, re.MULTILINE))


def test_the_package_exports_what_is_promised_and_no_more():
    assert sorted(unsweep.__all__) == sorted(name for name in CALLS | TYPES if "." not in name)


@pytest.mark.parametrize("name", CALLS)
def test_a_promised_call_takes_these_arguments_and_needs_no_others(name):
    if name.startswith("neural.") and not find_spec("torch"):
        pytest.skip("needs the neural extra")
    parameters = inspect.signature(resolve_name(f"unsweep.{name}")).parameters
    words = re.findall(r"[*\w]+", CALLS[name])
    in_order = words[: next((i for i, word in enumerate(words) if word[0] == "*"), None)]
    promised = {word.lstrip("*") for word in words} - {""}
    assert list(parameters)[: len(in_order)] == in_order
    assert all(parameters[word].kind.name == "POSITIONAL_OR_KEYWORD" for word in in_order)
    assert promised <= parameters.keys()
    others = [parameters[word] for word in parameters.keys() - promised]
    assert [p for p in others if p.default is p.empty and p.kind is not p.VAR_KEYWORD] == []


@pytest.mark.parametrize("name", TYPES)
def test_a_promised_type_has_these_attributes(name):
    kind = getattr(unsweep, name)
    present = {*dir(kind), *inspect.get_annotations(kind)}
    assert set(re.findall(r"`(\w+)`", TYPES[name])) <= present
