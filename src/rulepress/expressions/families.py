"""Families of features: the members that `family[index]` selects from."""

import re
from collections.abc import Collection, Sequence
from itertools import count, takewhile

from rulepress._utils.types import Constant
from rulepress.expressions.quoting import format_name

STATE_FAMILY = "cell"  # `cell[i]` is the i-th feature, unless features are named cell0, cell1, ...


def find_numbered_members(family: str, features: Collection[str], start: int = 0) -> list[str]:
    """Return `x0, x1, ...` or `x_0, x_1, ...`."""
    members: list[str] = []
    for separator in ("", "_"):
        names = (f"{family}{separator}{number}" for number in count(start + len(members)))
        members += takewhile(features.__contains__, names)
    return members


def find_named_members(
    family: str, features: Collection[str], actions: Sequence[Constant]
) -> list[str]:
    """Return the feature named after each action, as in `danger_up` or `UpDanger`, or nothing."""
    by_folded_name = {name.casefold(): name for name in features}
    for pattern in ("{0}_{1}", "{0}{1}", "{0}.{1}", "{1}_{0}", "{1}{0}", "{1}.{0}"):
        names = [pattern.format(family, action) for action in actions]
        if all(name.casefold() in by_folded_name for name in names):
            members = [n if n in features else by_folded_name[n.casefold()] for n in names]
            if len(set(members)) == len(members):
                return members
    return []


def find_action_members(
    family: str, features: Collection[str], actions: Sequence[Constant]
) -> list[str]:
    """Return the members of `family[action]`. Numbered members from 0 take precedence."""
    numbered = find_numbered_members(family, features)
    named = find_named_members(family, features, actions)
    if not any(isinstance(action, str) for action in actions):
        return named or numbered
    return numbered or named or find_numbered_members(family, features, start=1)


def list_family_names(features: Collection[str], actions: Sequence[Constant]) -> list[str]:
    """Return the stems that may name a family: a feature without its number or first action."""
    action = re.escape(str(actions[0])) if actions else "0"
    patterns = (rf"(.+?)[_.]?(?:{action}|0|1)", rf"{action}[_.]?(.+)")
    matches = (re.fullmatch(p, name, re.IGNORECASE) for name in features for p in patterns)
    return list(dict.fromkeys(m[1] for m in matches if m and format_name(m[1]) == m[1]))
