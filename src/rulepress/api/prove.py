"""Prove a property of rules."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rulepress._utils.files import PathLike
from rulepress._utils.parameters import validate_number
from rulepress._utils.public import public_function
from rulepress.api.docstrings import document_parameters
from rulepress.api.read import require_no_env_options
from rulepress.evaluation.conditions import StateCondition
from rulepress.evaluation.proof_results import DEFAULT_TIMEOUT, ProofResult
from rulepress.rules.loader import resolve_rules
from rulepress.rules.ruleset import RuleSet
lazy from rulepress.api.evaluate import open_rule_environment
lazy from rulepress.evaluation.reachability import prove_unreachable
lazy from rulepress.evaluation.smt.proof import prove_never


@document_parameters
@public_function
def prove(
    rules: RuleSet | PathLike,
    never: str,
    *,
    assume: str | Sequence[str] = (),
    timeout: float = DEFAULT_TIMEOUT,
    env: Any = None,
    env_args: Mapping[str, Any] | None = None,
    decoder: str | Callable[[Any], Any] | None = None,
    bins: Any = None,
    max_steps: int | None = None,
) -> ProofResult:
    """Prove that no state satisfies an expression, or find one that does.

    Without `env`, this covers every state within the features' bounds, and needs the `prove` extra.

    Parameters
    ----------
    never : str
        A condition on the features and definitions, and on `action`, an output, or `value`.
    env : str, environment, callable or None
        An environment with a model. Only the states that the rules can reach in it are checked.

    Returns
    -------
    ProofResult
        True if the property is proved.

    Raises
    ------
    InputError
        If an expression is malformed or undefined, or if no state satisfies `assume`.

    Examples
    --------
    >>> rules = rulepress.extract({0: [1.0, 2.0], 1: [3.0, 1.0]}, action_names="left,right")
    >>> rulepress.prove(rules, "x0 == 1 and action == right").status
    'proved'
    """
    options = {"env_args": env_args, "decoder": decoder, "bins": bins, "max_steps": max_steps}
    rules, timeout = resolve_rules(rules), validate_number("timeout", timeout, 0)
    assumptions = label_assumptions(assume)
    conditions = (
        StateCondition(rules, [*assumptions, ("never", never)]),
        StateCondition(rules, assumptions),
    )
    if env is not None:
        return prove_unreachable(rules, *conditions, open_rule_environment(rules, env, options))
    require_no_env_options(options)
    return prove_never(rules, *conditions, timeout)


def label_assumptions(assume: str | Sequence[str]) -> list[tuple[str, str]]:
    return [("assume", str(text)) for text in ([assume] if isinstance(assume, str) else assume)]
