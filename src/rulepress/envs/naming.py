"""Match the features and actions of a table, or of rules, with an environment's."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from rulepress._utils.exceptions import InputError, format_list, quote_value
from rulepress._utils.parameters import format_parameter
from rulepress.data.columns import Column, RawTable
from rulepress.data.features import Feature
from rulepress.data.outputs import Output, match_outputs
from rulepress.data.table import Action
from rulepress.envs.environment import Environment
from rulepress.envs.spaces import Observations

_UNNAMED = re.compile(r"(x|s|state|obs|observation|feature|f|dim|level)?[ _.-]?\d*", re.IGNORECASE)
_SYNONYMS = {
    "up": "u north n ^ \u2191",
    "down": "d south s v \u2193",
    "left": "l west w < \u2190",
    "right": "r east e > \u2192",
    "stick": "stand stay",
}
_NUMBERED = re.compile(r"(?:[a-z]+[ _.-]?)*?(-?\d{1,9})(?:\.0)?", re.IGNORECASE)


def _normalize_action(name: str) -> str:
    """Return the canonical spelling of an action name."""
    word = re.sub(r"^(go|move|push|turn)[ _-]?(?=.)|[ _-]", "", name)
    return next(
        (canonical for canonical, synonyms in _SYNONYMS.items() if word in synonyms.split()), word
    )


def are_unnamed(features: Sequence[Feature]) -> bool:
    """Return whether the names are generic, and so give only the order of the features."""
    return all(_UNNAMED.fullmatch(feature.name) for feature in features)


def map_action_indices(
    actions: Sequence[Action], env: Environment, *, in_order: bool = True
) -> list[int]:
    """Match by name, number, prefix or direction, and failing those by order if `in_order`."""
    names, env_names = ([str(a).casefold() for a in labels] for labels in (actions, env.actions))
    numbers = [_NUMBERED.fullmatch(name) for name in names]
    prefix_matches = [
        [index for index, full in enumerate(env_names) if full.startswith(name)] for name in names
    ]
    canonical_names, env_canonical_names = (
        [_normalize_action(name) for name in labels] for labels in (names, env_names)
    )
    if set(actions) <= set(env.actions):
        return [env.actions.index(action) for action in actions]
    if set(names) <= set(env_names):
        indices = [env_names.index(name) for name in names]
    elif all(numbers):
        indices = [int(number[1]) for number in numbers if number]
        # A complete range of numbers may start anywhere.
        is_range = sorted(indices) == list(range(min(indices), min(indices) + len(env_names)))
        first = min(indices) if is_range else env.discrete_actions.start
        indices = [number - first for number in indices]
    elif all(len(matches) == 1 for matches in prefix_matches):
        indices = [matches[0] for matches in prefix_matches]
    elif set(canonical_names) <= set(env_canonical_names):
        indices = [env_canonical_names.index(canonical) for canonical in canonical_names]
    elif in_order and len(names) == len(env_names):
        is_reordered = any(
            canonical in env_canonical_names and env_canonical_names[index] != canonical
            for index, canonical in enumerate(canonical_names)
        )
        indices = [] if is_reordered else list(range(len(names)))
    else:
        indices = []
    if len(set(indices)) != len(names) or not set(indices) <= set(range(len(env_names))):
        raise InputError(
            f"the {len(names)} actions {format_list(actions)} are not those of {env.name}, which has "
            f"{len(env_names)}: {format_list(env.actions)}"
        )
    return indices


def map_output_indices(outputs: Sequence[Output], env: Environment) -> list[int]:
    """Return the index in `outputs` of each of the environment's."""
    if (indices := match_outputs(outputs, env.outputs)) is None:
        names, env_names = (format_list(o.name for o in side) for side in (outputs, env.outputs))
        raise InputError(
            f"the outputs {names} are not those of {env.name}, which has "
            f"{env_names or 'discrete actions'}"
        )
    return indices


class FeatureView:
    """Converts observations to the given features, of which only `used_names` are needed."""

    def __init__(
        self, env: Environment, features: Sequence[Feature], used_names: Collection[str]
    ) -> None:
        self.env, self.uses_raw_columns = env, False
        indices = {name.casefold(): index for index, name in enumerate(env.feature_names)}
        needed = [(i, feature) for i, feature in enumerate(features) if feature.name in used_names]
        missing = [f.name for _, f in needed if f.name.casefold() not in indices]
        is_unnamed = are_unnamed(features)
        if not missing:
            self.sources = [(indices[feature.name.casefold()], feature) for _, feature in needed]
        elif (is_unnamed or env.has_generated_names) and len(features) == len(indices):
            names = env.get_positional_names()
            self.sources = [(indices[names[i].casefold()], feature) for i, feature in needed]
        elif (is_unnamed or len(features) == 1) and len(features) == len(env.raw_axes):
            self.sources, self.uses_raw_columns = needed, True
        else:
            raise InputError(
                f"{env.name} has no feature {quote_value(missing[0])}, only "
                f"{format_list(env.feature_names)}; use these names, or add {format_parameter('decoder')}"
            )
        axes = env.raw_axes if self.uses_raw_columns else env.axes
        self.index_bins = {  # the features that are bin indices
            feature.name: env.bins.get(axes[index].name)
            for index, feature in self.sources
            if not axes[index].is_integer and all(other.kind == "int" for other in features)
        }
        if None in self.index_bins.values() and env.decoder is None and is_unnamed:
            raise InputError(
                f"the rules' features are integers, and {env.name} is continuous; "
                f"if they are bin indices, add {format_parameter('bins')}"
            )

    def __call__(self, observations: Observations) -> RawTable:
        env = self.env
        get_columns = env.get_raw_columns if self.uses_raw_columns else env.get_feature_columns
        columns, selected = env.apply_bins(get_columns(observations)), []
        for index, feature in self.sources:
            column = columns[index]
            if (bins := self.index_bins.get(feature.name)) is not None:
                column = Column("", bins.find_indices(column.to_finite_numbers()))
            elif column.categorical and feature.kind != "category":
                column = Column("", column.cells)
            selected.append(column.rename(feature.name))
        return RawTable(selected or [Column("", np.zeros(len(observations)))])
