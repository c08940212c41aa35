"""The agent loop: Soar decides, and an unresolved impasse triggers learning and new productions."""

from contextlib import ExitStack
from typing import Self

from rulepress._utils import progress
from rulepress.soar.decision_engine import Decision, DecisionEngine
from rulepress.soar.knowledge_base import KnowledgeBase
from rulepress.soar.report import Outcome
from rulepress.soar.task import Task


class Agent:
    def __init__(
        self,
        knowledge_base: KnowledgeBase,
        *,
        learning: bool,
        exhaustive: bool,
        chunking: bool,
        max_steps: int,
    ) -> None:
        self.knowledge_base, self.learning, self.exhaustive = knowledge_base, learning, exhaustive
        self.chunking, self.max_steps, self._exit_stack = chunking, max_steps, ExitStack()
        self.load_rules()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def load_rules(self) -> None:
        """Load the rules into a new kernel, which discards the chunks of the previous rules."""
        self._exit_stack.close()
        rules, chunks = self.knowledge_base.policy.rules, self.knowledge_base.chunks
        self.engine = DecisionEngine(
            rules,
            chunking=self.chunking,
            chunks=chunks,
            object_name=self.knowledge_base.domain.object_name,
        )
        self._exit_stack.callback(self.engine.close)

    def run_task(self, task: Task) -> Outcome:
        progress.set_status(f"Playing {task.name}")
        knowledge_base, impasses, substates = self.knowledge_base, 0, 0
        task.reset(experience := knowledge_base.get_experience(task.experience_key))
        task.inherit_experience(knowledge_base.iter_experiences())
        task.step_limit = self.max_steps
        exceptions = knowledge_base.get_exceptions(task.experience_key)
        attempt: list[Decision] = []
        visited_keys: set[int] = set()
        needs_exploration = self.exhaustive and not (experience and task.is_explored(experience))
        while (ending := task.ending) != "solved":
            if task.steps >= self.max_steps:
                ending = "step limit"
                break
            key, rows = task.observe()
            is_loop = key in visited_keys and task.is_deterministic
            impasse_cause = ending or ("loop" if is_loop else "new" if needs_exploration else None)
            visited_keys.add(key)
            inputs = list(map(knowledge_base.policy.compute_inputs, rows))
            decision = self.engine.decide(inputs, exceptions.get(key), impasse_cause)
            if decision is not None:
                attempt.append(decision)
                substates += decision.in_substate
                knowledge_base.count_uses(decision.rule, *decision.applied_worst_rules)
                task.step(decision.action)
                continue

            impasses, ending = impasses + 1, impasse_cause or "undecided"
            if not self.learning:
                break
            result = task.learn(knowledge_base.policy, exhaustive=self.exhaustive)
            if isinstance(result, str):
                ending = result
                break
            failed_rule_index = (
                None if result.last_error_step is None else attempt[result.last_error_step].rule
            )
            policy = knowledge_base.policy
            knowledge_base.add_experience(task.experience_key, result.experience, failed_rule_index)
            exceptions = knowledge_base.get_exceptions(task.experience_key)
            if knowledge_base.policy is not policy:
                self.load_rules()
                # Rule indices of earlier steps refer to the previous rule set.
                attempt = [step._replace(rule=None) for step in attempt]
            visited_keys, needs_exploration = set(), False
            if result.restart:
                task.reset(result.experience)
                attempt = []
        assert ending is not None
        moves = task.format_moves([step.action for step in attempt])
        return Outcome(
            task.name,
            ending == "solved",
            ending,
            moves,
            task.steps,
            impasses,
            substates,
            task.reward,
        )
