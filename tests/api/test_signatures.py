"""The conventions that every public function follows."""

import doctest
import inspect
import logging
import re
from annotationlib import Format
from dataclasses import fields
from importlib import import_module

import numpy as np
import pytest
from api_reference import (
    MODULE_NAMES,
    PAGE_PATH,
    generate_page,
    get_parameters,
    iter_documented_methods,
    iter_public_objects,
    parse_entries,
    split_sections,
)

import rulepress
from rulepress.api.read import ENV_OPTIONS
from rulepress.induction.registry import get_all_parameters
from rulepress.io.options import ReadOptions

FUNCTIONS = {name: value for name, value in iter_public_objects() if inspect.isfunction(value)} | {
    f"Store.{name}": method for name, method in iter_documented_methods(rulepress.Store)
}
Q = {0: [1.0, 2.0], 1: [3.0, 1.0]}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_parameters_are_explicit_typed_and_documented(name):
    parameters = get_parameters(FUNCTIONS[name])
    section = split_sections(inspect.getdoc(FUNCTIONS[name]))[1].get("Parameters", "")
    documented_names = {
        documented_name
        for names, _, description in parse_entries(section)
        for documented_name in re.findall(r"\w+", names)
        if description
    }
    assert documented_names == set(parameters)
    for parameter in parameters.values():
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert parameter.annotation is not parameter.empty


@pytest.mark.parametrize("name", FUNCTIONS)
def test_result_types_are_exported(name):
    annotation = inspect.signature(
        FUNCTIONS[name], annotation_format=Format.STRING
    ).return_annotation
    exported_names = {name for module in MODULE_NAMES for name in import_module(module).__all__}
    assert set(re.findall(r"\b[A-Z]\w+", annotation)) <= exported_names | {"Any", "None"}


@pytest.mark.parametrize("name", ["read", "inspect", "extract", "verify", "rewrite", "report"])
def test_every_read_option_is_a_parameter(name):
    parameters = get_parameters(getattr(rulepress, name))
    for option in (*(field.name for field in fields(ReadOptions)), "env", *ENV_OPTIONS):
        assert parameters[option].default is None


def test_every_learner_parameter_is_a_parameter_of_extract():
    parameters = get_parameters(rulepress.extract)
    for name, declarations in get_all_parameters().items():
        assert all(
            parameters[name].default in (None, info.default) for info in declarations.values()
        )


def test_reference_page_is_current():
    assert PAGE_PATH.read_text() == generate_page(), "run `make docs`"


@pytest.mark.parametrize("name", ["read", "inspect", "extract", "verify", "predict", "export"])
def test_docstring_examples(name):
    docstring = getattr(rulepress, name).__doc__
    test = doctest.DocTestParser().get_doctest(docstring, {"rulepress": rulepress}, name, None, 0)
    results = doctest.DocTestRunner().run(test)
    assert results.attempted and not results.failed


def test_unknown_keyword_raises_with_a_suggestion():
    with pytest.raises(TypeError, match=r"extract.*'max_rule'; did you mean 'max_rules'"):
        rulepress.extract(Q, max_rule=3)


@pytest.mark.parametrize(
    "arguments",
    [
        {"max_rules": 2.5},
        {"max_rules": True},
        {"tolerance": "0.1"},
        {"header": "no"},
        {"feature_names": 3},
        {"env_args": "a=1"},
        {"store": 1},
        {"method": ["lists"]},
    ],
    ids=str,
)
def test_wrong_type_raises_and_names_the_parameter(arguments):
    with pytest.raises(TypeError, match=rf"^{next(iter(arguments))} is the "):
        rulepress.extract(Q, **arguments)


def test_numpy_values_are_accepted():
    arguments = {"max_rules": np.int64(2), "permissive": np.False_, "tolerance": np.float32(0)}
    assert rulepress.extract(Q, action_names=np.array(["a", "b"]), **arguments).actions == (
        "a",
        "b",
    )


def test_warnings_point_at_the_caller_and_information_is_logged(caplog, capsys):
    q = {0: [0, -1.2345], 1: [-2.3456, 0]}
    with caplog.at_level(logging.INFO, "rulepress"):
        rules = rulepress.extract(q, zeros="untried")
    assert any(message.startswith("Read: ") for message in caplog.messages)
    with pytest.warns(rulepress.RulepressWarning, match="add zeros='untried'") as caught:
        rulepress.verify(rules, rulepress.read(q))
    assert caught[0].filename == __file__
    assert capsys.readouterr() == ("", "")
