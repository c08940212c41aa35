"""The public RuleSet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from rulepress._utils.exceptions import InputError
from rulepress._utils.files import PathLike, write_text
from rulepress._utils.types import Array
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.nodes import CandidateAction, iter_nodes
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.rules.base import BaseRuleSet
from rulepress.rules.program import get_input_bound
from rulepress.rules.selectors.base import Selector
from rulepress.rules.selectors.numeric import NumericSelector
from rulepress.rules.selectors.registry import SELECTORS
from rulepress.rules.states import StatesLike, bind_states, wrap_single_state
lazy from rulepress.envs.rule_policy import create_observation_policy
lazy from rulepress.rules.display import format_rules_html
lazy from rulepress.rules.writer import format_rules


@dataclass(frozen=True, repr=False, eq=False)
class RuleSet(BaseRuleSet):
    """Rules, the names that they use, and their selector. `str(rules)` is the `.rules` file.

    `len(rules)` counts the rules, and iterating yields them in order.

    Attributes
    ----------
    features, actions, rules
        As the file declares them, in order.
    outputs : tuple
        For a numeric action, each dimension's `name`, `low`, `high` and `is_integer`.
    select : str
        The selector: "first", "specific" or "preference".
    symbols, conditions : int
        Two measures of size. Neither counts exceptions.
    exceptions : ExceptionTable
        Has a length, and yields `(state, action)` pairs.
    generalization : Generalization or None
        How the list did in held-out states, if it was validated. Files do not keep it.
    metadata : dict
        Under "table", the options that read the table; under "environment", its id and arguments.
    result : ExtractionResult or None
        The agreement and return that `extract` or `rewrite` measured.

    Examples
    --------
    >>> rules = rulepress.load("taxi.rules")
    >>> rules.predict({"row": 0, "col": 4, "passenger": "taxi", "destination": "G"})
    'dropoff'
    """

    # `replace` resets it, because it does not hold for changed rules.
    result: Any = field(default=None, init=False)

    def __str__(self) -> str:
        return format_rules(self)

    def __repr__(self) -> str:
        return f"<RuleSet: {self.format_size()}, select {self.select}>"

    def _repr_html_(self) -> str:
        return format_rules_html(self)

    def predict(self, states: StatesLike) -> Any:
        """Return the action of each state, as the table spells it, or its value.

        Parameters
        ----------
        states : array-like, data frame or mapping
            Several states: a 2-D array with every feature in order, a data frame, a mapping of
            columns, or a sequence of mappings. One state: a mapping of scalars, a scalar, or a
            flat array, tuple or list. If the rules have one feature, a flat sequence is a column.

        Returns
        -------
        numpy.ndarray, or one result for one state
            A set of actions is a tuple. None means that the rules select no action. A numeric
            action is a number, or a row of numbers if there are several outputs.

        Raises
        ------
        InputError
            If a used feature is missing, blank or not finite, or if an expression is undefined.
        """
        batch = wrap_single_state(states, self.features)
        results = self.selector.predict(self.bind_states(states if batch is None else batch))
        return results if batch is None else results.tolist()[0]

    def values(self, states: StatesLike) -> Array:
        """Return the values that patterns (`select specific`) give.

        Parameters
        ----------
        states : array-like, data frame or mapping
            As for `predict`.

        Returns
        -------
        numpy.ndarray
            Of shape (states,), or (states, actions) if there are actions. For one state, the
            first axis is dropped.
        """
        batch = wrap_single_state(states, self.features)
        results = self.selector.values(self.bind_states(states if batch is None else batch))
        return results if batch is None else results[0]

    def explain(self, state: Mapping[str, Any] | Sequence[Any] | Array | float | str) -> str:
        """Explain the decision in one state.

        Parameters
        ----------
        state : mapping, sequence or scalar
            A mapping from feature name to value, or all the values in order.

        Returns
        -------
        str
            One line for each relevant rule, then the decision.
        """
        batch = wrap_single_state(state, self.features)
        context = self.bind_states([state] if batch is None else batch)
        if context.size != 1:
            raise InputError(f"explain takes one state, not {context.size:,}")
        return "\n".join(self.selector.explain(context))

    def create_policy(
        self,
        env: Any = None,
        *,
        env_args: Mapping[str, Any] | None = None,
        decoder: str | Callable[[Any], Any] | None = None,
        bins: int | str | Sequence[Any] | None = None,
    ) -> Callable[..., Any]:
        """Return a function from a raw observation to an action that `env.step` accepts.

        Parameters
        ----------
        env : str, environment, callable or None
            The Gymnasium environment, which is not reset or stepped. Default: the recorded id.
        env_args, decoder, bins
            As for `rulepress.evaluate`.

        Returns
        -------
        callable
            `policy(observation, info=None)`. Given `info`, it respects `info["action_mask"]`. Where
            the rules select no legal action, it returns the first legal one, as `evaluate` does.
        """
        options = {"env_args": env_args, "decoder": decoder, "bins": bins}
        return create_observation_policy(self, env, options)

    def save(self, path: PathLike) -> None:
        """Write the `.rules` file atomically.

        Parameters
        ----------
        path : str or path-like
            The file to create or replace.
        """
        write_text(path, str(self))

    @cached_property
    def selector(self) -> Selector:
        return NumericSelector(self) if self.outputs else SELECTORS[self.select](self)

    def bind_states(self, states: Any) -> EvaluationContext:
        bounds = {feature.name: get_input_bound(feature) for feature in self.features}
        return bind_states(
            self.symbol_table, self.used_names, states, self.referenced_texts, bounds
        )

    def attach_definitions(self, symbol_table: SymbolTable) -> RuleSet:
        """Return a copy with the definitions and attributes in `symbol_table` that it uses."""
        if not symbol_table.definitions and not symbol_table.attributes:
            return self
        needed = symbol_table.find_dependencies(self.root_expressions)
        definitions = {
            name: body for name, body in symbol_table.definitions.items() if name in needed
        }
        used_attributes = {
            node.attribute
            for root in (*self.root_expressions, *definitions.values())
            for node in iter_nodes(root)
            if isinstance(node, CandidateAction)
        }
        attributes = {
            name: values
            for name, values in symbol_table.attributes.items()
            if name in used_attributes
        }
        return replace(self, definitions=definitions, attributes=attributes)
