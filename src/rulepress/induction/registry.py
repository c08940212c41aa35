"""Find learners and their parameters by name, without importing NumPy or Numba."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from rulepress._utils.exceptions import InputError, quote_value, suggest_name
from rulepress._utils.parameters import format_parameter
from rulepress.induction import learners
from rulepress.induction.learner import RuleLearner
from rulepress.induction.parameters import ParameterInfo


@cache
def get_learner_classes() -> dict[str, type[RuleLearner]]:
    """Return the learner of each module in `induction.learners`, by method name."""
    modules = [
        import_module(f"{learners.__name__}.{module.name}")
        for module in iter_modules(learners.__path__)
    ]
    # `vars` does not resolve lazy imports.
    return {
        value.method: value
        for module in modules
        for value in list(vars(module).values())
        if isinstance(value, type) and issubclass(value, RuleLearner) and "method" in vars(value)
    }


def get_all_parameters() -> dict[str, dict[str, ParameterInfo]]:
    """Return, for each parameter name, its declaration in each method that has it."""
    parameters: dict[str, dict[str, ParameterInfo]] = {}
    for method, learner_class in get_learner_classes().items():
        for name, info in learner_class.get_parameters().items():
            parameters.setdefault(name, {})[method] = info
    return parameters


def create_learner(method: str, **parameters: Any) -> RuleLearner:
    """None selects a parameter's default. Another method's parameter must have its default."""
    classes, declarations = get_learner_classes(), get_all_parameters()
    if method not in classes:
        raise InputError(f"unknown method {quote_value(method)}; {suggest_name(method, classes)}")
    arguments = {}
    for name, value in parameters.items():
        if name not in declarations:
            raise TypeError(f"unknown parameter {name!r}; {suggest_name(name, declarations)}")
        if value is None:
            continue
        owners = declarations[name]
        if method in owners:
            arguments[name] = value
        elif all(info.validate(name, value) != info.default for info in owners.values()):
            methods = " or ".join(format_parameter("method", owner) for owner in owners)
            raise InputError(f"{format_parameter(name)} is for {methods}, not {method}")
    return classes[method](**arguments)
