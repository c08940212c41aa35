"""The selectors, by the name that follows `select`."""

from rulepress.rules.selectors.base import Selector
from rulepress.rules.selectors.first import FirstMatchSelector
from rulepress.rules.selectors.preference import PreferenceSelector
from rulepress.rules.selectors.specific import MostSpecificSelector

SELECTORS: dict[str, type[Selector]] = {
    "first": FirstMatchSelector,
    "specific": MostSpecificSelector,
    "preference": PreferenceSelector,
}
