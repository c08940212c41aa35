"""Automatic responses: the built-in behaviour from which all trial and error comes.

Each action name is tried equally often. For its arguments, the agent recalls the most similar
situations in which that action had an effect, and prefers arguments that resemble them.
"""

from collections import Counter, defaultdict
from random import Random

from rulepress.pro5.runtime.world import FactSet
from rulepress.relations.literals import Fact

MIN_CANDIDATES, MAX_CANDIDATES = 4, 24  # actions compared for each one tried
MIN_WEIGHT = 0.02
MAX_RECALLED_CONTEXTS = 32

type Context = frozenset[tuple[object, ...]]  # the facts about an action's arguments, lifted


class ResponsePolicy:
    def __init__(self, random: Random, uses_recall: bool) -> None:
        self._random, self._uses_recall = random, uses_recall
        self._attempt_counts = Counter[tuple[str, Context]]()
        self._success_counts = Counter[tuple[str, Context]]()
        self._successful_contexts: dict[str, dict[Context, None]] = defaultdict(dict)

    def choose_action(self, state: FactSet, actions: FactSet) -> Fact:
        random = self._random
        group = random.choice(list(actions.by_predicate.values()))
        if not self._uses_recall:
            return random.choice(group)
        count = min(max(len(group) // 6, MIN_CANDIDATES), MAX_CANDIDATES)
        candidates = random.choices(group, k=count)
        weights = [self._estimate_success(a[0], _get_context(state, a)) for a in candidates]
        return random.choices(candidates, weights)[0]

    def record_outcome(self, state: FactSet, action: Fact, has_effect: bool) -> None:
        context = _get_context(state, action)
        self._attempt_counts[action[0], context] += 1
        if has_effect:
            self._success_counts[action[0], context] += 1
            contexts = self._successful_contexts[action[0]]
            contexts[context] = None
            if len(contexts) > MAX_RECALLED_CONTEXTS:
                del contexts[next(iter(contexts))]

    def _estimate_success(self, name: str, context: Context) -> float:
        """Combine the outcomes in this context with a prior from the nearest recalled success."""
        attempt_count = self._attempt_counts.get((name, context), 0)
        recalled = self._successful_contexts[name] if attempt_count < 4 else ()
        mismatch_count = min((len(other - context) for other in recalled), default=0)
        prior = 1 / (1 + mismatch_count)
        return MIN_WEIGHT + (self._success_counts.get((name, context), 0) + prior) / (
            attempt_count + 1
        )


def _get_context(state: FactSet, action: Fact) -> Context:
    arguments = action[1:]
    return frozenset(
        (fact[0], *[arguments.index(value) if value in arguments else -1 for value in fact[1:]])
        for argument in arguments
        for fact in state.by_object.get(argument, ())
    )
