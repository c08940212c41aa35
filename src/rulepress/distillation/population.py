"""Many linear lists as one PolicyPopulation, with kernels that run them all at once."""

from collections.abc import Sequence

import numpy as np

from rulepress._utils.jit import compile_kernel, compile_subroutine
from rulepress._utils.parallel import open_thread_pool
from rulepress._utils.types import Array
from rulepress.data.outputs import get_bounds
from rulepress.distillation.feature_encoder import FeatureEncoder
from rulepress.envs.compiled_dynamics import CompiledVectorEnvironment, step_batch
from rulepress.envs.environment import Environment
from rulepress.envs.policy import ObservationBatch
from rulepress.induction.linear import term_program
from rulepress.induction.linear.basis import Basis
from rulepress.induction.linear.model import LinearList

TASK_COUNT = 8  # into which compiled episodes are divided, for the threads


class PackedLists:
    """The forms of all the lists as one sparse matrix in compressed rows."""

    def __init__(self, rule_lists: Sequence[LinearList], basis: Basis) -> None:
        rules = [rule for rule_list in rule_lists for rule in rule_list.rules]
        weights = np.vstack([rule_list.weights for rule_list in rule_lists])
        forms, terms = np.nonzero(weights)
        self.output_count, self.registers = len(rules[0].outputs), basis.program.registers
        lengths = np.array([len(rule.conditions) for rule in rules])
        first_forms = np.cumsum(lengths + self.output_count) - lengths - self.output_count
        self.arrays = (
            np.cumsum([0, *map(len, rule_lists)]),
            np.column_stack([first_forms, lengths, [rule.action for rule in rules]]),
            np.searchsorted(forms, np.arange(len(weights) + 1)).astype(np.uint64),
            terms.astype(np.uint64),
            weights[forms, terms],
            basis.program.instructions.astype(np.uint64),
        )

    def select_actions(self, members: Array, x: Array) -> Array:
        """For each row of `x`, return the unclipped action of the list that `members` indexes."""
        actions, outputs = np.empty(len(x), np.int64), np.empty((len(x), self.output_count))
        z = self.registers.copy()
        _select_actions(*self.arrays, members, np.ascontiguousarray(x), z, actions, outputs)
        return outputs if self.output_count else actions

    def run_compiled_episodes(
        self, env: Environment, dynamics: CompiledVectorEnvironment, seeds: Array
    ) -> tuple[Array, int]:
        """Return the returns of shape [list, seed], and the number of steps."""
        list_count = len(self.arrays[0]) - 1
        seeds = np.broadcast_to(seeds, (list_count, seeds.shape[-1]))
        observations = dynamics.reset(seeds.ravel())[0]
        low, high = map(float, np.ravel(get_bounds(env.outputs))) if env.outputs else (0.0, 0.0)
        returns = np.zeros(seeds.size)

        def run_task(episodes: Array) -> int:
            count, members = len(episodes), episodes // seeds.shape[1]
            totals = np.zeros(count)
            step_count = _run_episodes(
                self.arrays, members, dynamics.task, dynamics.states[episodes], observations[episodes],
                low, high, env.step_limit, float(env.discount), totals,
                np.arange(count), self.registers.copy(), np.empty(count, np.int64),
                np.empty((count, self.output_count)), np.empty((2, count)), np.empty(count, np.bool_),
            )  # fmt: skip
            returns[episodes] = totals
            return step_count

        tasks = [np.arange(index, len(returns), TASK_COUNT) for index in range(TASK_COUNT)]
        # The tasks write to `returns` and take milliseconds, so they never go to a cluster.
        with open_thread_pool() as map_threads:
            step_count = sum(map_threads(run_task, tasks))
        return returns.reshape(list_count, -1), step_count


@compile_kernel
def _select_actions(
    first_rules: Array,
    rules: Array,
    first_entries: Array,
    terms: Array,
    weights: Array,
    instructions: Array,
    members: Array,
    x: Array,
    z: Array,
    actions: Array,
    outputs: Array,
) -> None:
    """A row of `rules` holds its first form, its number of conditions and its discrete action."""
    for row in range(len(x)):
        for index in range(x.shape[1]):
            z[1 + index] = x[row, index]
        for index in range(len(instructions)):
            left, right = z[instructions[index, 1]], z[instructions[index, 2]]
            z[instructions[index, 3]] = _apply_operator(instructions[index, 0], left, right)
        for rule in range(first_rules[members[row]], first_rules[members[row] + 1]):
            first_output, matches = rules[rule, 0] + rules[rule, 1], True
            for form in range(rules[rule, 0], first_output + outputs.shape[1]):
                value = 0.0
                for entry in range(first_entries[form], first_entries[form + 1]):
                    value += weights[entry] * z[terms[entry]]
                if form >= first_output:
                    outputs[row, form - first_output] = value
                elif not value > 0:
                    matches = False
                    break
            if matches:
                actions[row] = rules[rule, 2]
                break


@compile_subroutine
def _apply_operator(opcode: int, left: float, right: float) -> float:
    if opcode == term_program.MULTIPLY:
        return left * right
    if opcode == term_program.ABSOLUTE:
        return abs(left)
    if opcode == term_program.ADD:
        return left + right
    if opcode == term_program.SUBTRACT:
        return left - right
    return min(left, right) if opcode == term_program.MINIMUM else max(left, right)


@compile_kernel
def _run_episodes(
    lists: tuple[Array, Array, Array, Array, Array, Array],
    members: Array,
    task: int,
    states: Array,
    observations: Array,
    low: float,
    high: float,
    step_limit: int,
    discount: float,
    returns: Array,
    active: Array,
    z: Array,
    actions: Array,
    outputs: Array,
    scratch: Array,
    terminated: Array,
) -> int:
    """The loop of `rollouts.run_episodes`, for compiled dynamics. Returns the number of steps."""
    count, step_count, weight, controls, rewards = len(active), 0, 1.0, scratch[0], scratch[1]
    for _ in range(step_limit):
        _select_actions(*lists, members, observations[:count], z, actions, outputs)
        for index in range(count):
            is_numeric = outputs.shape[1] > 0
            controls[index] = (
                min(max(outputs[index, 0], low), high) if is_numeric else actions[index]
            )
        step_batch(task, states, active[:count], controls, observations, rewards, terminated)
        step_count, previous_count, count = step_count + count, count, 0
        for index in range(previous_count):
            returns[active[index]] += weight * rewards[index]
            active[count], members[count] = active[index], members[index]
            count += not terminated[index]
        if not count:
            break
        weight *= discount
    return step_count


class ListPopulation:
    def __init__(
        self, rule_lists: Sequence[LinearList], basis: Basis, encoder: FeatureEncoder
    ) -> None:
        self.lists = PackedLists(rule_lists, basis)
        self.encoder, self.size = encoder, len(rule_lists)

    def __len__(self) -> int:
        return self.size

    def select_actions(self, members: Array, batch: ObservationBatch) -> Array:
        return self.lists.select_actions(members, self.encoder(batch.observations))

    def __call__(self, batch: ObservationBatch) -> Array:
        """Act as the first list."""
        return self.select_actions(np.zeros(len(batch.observations), np.int64), batch)
