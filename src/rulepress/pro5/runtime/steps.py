"""The record of one step of the machine."""

from typing import NamedTuple

from rulepress.pro5.language.terms import Action, Terms
from rulepress.relations.literals import Literal

DEFAULT_REWARD = -1.0
RETURN, FAIL = Action("return"), Action("fail")


class Step(NamedTuple):
    action: Action  # with its variables substituted
    rule: int | None  # its index; None for a return, and where no rule matches
    depth: int  # of the goal stack, before the step
    result: Terms | None = None  # what it wrote in the action's register
    failed: bool = False  # the machine restarts
    proved: Terms | None = None  # the registers, if this is the last step and they meet the goal
    reward: float = DEFAULT_REWARD
    literal: Literal | None = None  # in a method: the goal, the subgoal or the action
