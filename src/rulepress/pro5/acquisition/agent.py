"""Acquisition in an environment: learn its action model, synthesize a program, and test that."""

import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from random import Random

from rulepress._utils import progress
from rulepress.pro5.acquisition.advice import add_methods, adopt_methods, get_subgoal_signatures
from rulepress.pro5.acquisition.demonstrations import Demonstration
from rulepress.pro5.acquisition.model_learning import ModelLearner
from rulepress.pro5.acquisition.responses import ResponsePolicy
from rulepress.pro5.acquisition.synthesis import synthesize_program
from rulepress.pro5.language.methods import Method
from rulepress.pro5.language.program import Program
from rulepress.pro5.language.terms import convert_clause_to_fact
from rulepress.pro5.runtime.method_runner import MethodRunner
from rulepress.pro5.runtime.world import World
from rulepress.relations.literals import ALL_GOALS, AVAILABLE, TYPE, WILDCARD, Fact, Literal
from rulepress.relations.operators import Operator
from rulepress.relations.schemas import ActionModel
from rulepress.rl.rgoal.grounding import ground_task
from rulepress.rl.rgoal.thought import Call, ThoughtSimulator

EPISODE_COUNT, EPISODE_MOVES = 24, 30  # of one round
RANDOM_GOAL_COUNT = 2  # pursued in a planned episode, after the environment's own
MAX_PLANNING_ACTIONS = 10_000
MAX_RETRIES = 3  # of an action whose predicted effect did not occur
STALE_ACTION_PROBABILITY = 0.3  # of trying an action that was available earlier in the episode
STABLE_ROUNDS = 3  # without a change of the model or a missed goal, after which learning stops
STALLED_ROUNDS = 9  # without a change of the model, although goals are missed
MAX_ROUNDS = 60
MAX_SYNTHESES = 3
TRAINING_TASK_COUNT = 40
TEST_EPISODE_COUNT, TEST_STEPS, TEST_RESTARTS = 30, 1_000, 2


class Agent:
    def __init__(
        self, world: World, history_size: int, advice: Program, without: Collection[str], seed: int
    ) -> None:
        self.world, self._without, self._random = world, without, Random(f"acquire {seed}")
        self._advice = advice if "deduction" not in without else Program()
        self._advice_facts = {convert_clause_to_fact(f.terms[1:7]): f for f in self._advice.facts}
        self._learner = ModelLearner(world, history_size, list(self._advice_facts))
        self._responses = ResponsePolicy(self._random, "recall" not in without)
        self.round_count, self.converged = 0, False
        self._move_limit, self._deadline = 0, 0.0

    def acquire_program(
        self, max_moves: int, demonstrations: Sequence[Demonstration], deadline: float
    ) -> Program:
        self._move_limit = self.world.move_count + max_moves
        self._deadline = (time.monotonic() + deadline) / 2  # the rest is for synthesis
        for demonstration in demonstrations if "deduction" not in self._without else ():
            self._imitate(demonstration)
        for _ in range(MAX_SYNTHESES):
            self._learn_model()
            program = self._synthesize_program(deadline)
            # The advised methods may call learned ones, and so reach states not seen before.
            combined = add_methods(program, self._advice, self._advice.methods)
            seeds = self._draw_seeds(TEST_EPISODE_COUNT)
            counts = [self._run_program(p, seeds)[0] for p in {program: 0, combined: 0} if p]
            has_failed = min(counts, default=len(seeds)) < len(seeds) or combined != program
            if not (has_failed and self._learner.update_model() and self._has_budget):
                break
        return adopt_methods(program, self._advice, partial(self._run_program, seeds=seeds))

    @property
    def _has_budget(self) -> bool:
        return self.world.move_count < self._move_limit and time.monotonic() < self._deadline

    def _draw_seeds(self, count: int) -> list[int]:
        return [self._random.getrandbits(31) for _ in range(count)]

    def _reset(self) -> Literal:
        return self._learner.reset(self._random.getrandbits(31))

    def _imitate(self, demonstration: Demonstration) -> None:
        """Repeat it, and again with each action omitted, which shows what that action enabled."""
        actions = demonstration.actions
        omitted = self._random.sample(range(len(actions)), min(len(actions), EPISODE_COUNT))
        for index in (len(actions), *omitted):
            self._learner.reset(demonstration.seed)
            for action in actions[:index] + actions[index + 1 :]:
                if self._has_budget:
                    self._learner.step(action)

    def _learn_model(self) -> None:
        stable_count, solved_count, self.converged = 0, 0, False  # consecutive rounds
        self._learner.update_model()
        while self._has_budget and self.round_count < MAX_ROUNDS and not self.converged:
            self.round_count += 1
            progress.set_status(f"Round {self.round_count}, after {self.world.move_count:,} moves")
            if self._advice.rules:
                self._run_program(self._advice, self._draw_seeds(EPISODE_COUNT // 4))
            has_missed_goal = is_changed = False
            for episode in range(EPISODE_COUNT):
                if "evaluation" in self._without:
                    self._learner.history.clear()
                self._reset()
                if episode % 2 and self._has_budget:
                    is_experiment = episode % 4 == 3
                    has_missed_goal |= not self._follow_plans(is_experiment) and not is_experiment
                    is_changed |= self._learner.is_mispredicted and self._learner.update_model()
                if "responses" not in self._without:
                    self._explore()
            stable_count = 0 if self._learner.update_model() or is_changed else stable_count + 1
            solved_count = 0 if has_missed_goal else solved_count + 1
            is_stable = min(stable_count, solved_count) >= STABLE_ROUNDS
            self.converged = is_stable or stable_count >= STALLED_ROUNDS

    def _explore(self) -> None:
        world, random, action_sets = self.world, self._random, []
        for _ in range(EPISODE_MOVES):
            if not (world.actions.facts and self._has_budget):
                return
            action_sets.append(world.actions)
            is_stale = random.random() < STALE_ACTION_PROBABILITY
            before = world.observation
            action = self._responses.choose_action(
                before, random.choice(action_sets) if is_stale else world.actions
            )
            self._learner.step(action)
            self._responses.record_outcome(before, action, world.observation is not before)

    def _follow_plans(self, is_experiment: bool) -> bool:
        """Plan in the model for the goal, and then for random facts, and execute the plans.

        An experiment omits one precondition from the model, to test whether it is necessary.
        Returns whether the environment's goal was reached.
        """
        learner, random = self._learner, self._random
        if not (operators := learner.get_operators()):
            return False
        if is_experiment:
            index = random.randrange(len(operators))
            operators[index] = learner.add_sorts(_omit_precondition(operators[index], random))
        goal = self.world.goals[0].fact if self.world.goals else ()
        hypotheses = learner.definitions.get(goal)
        model = ActionModel(operators)
        task = learner.get_task(random.choice(hypotheses) if hypotheses else None)
        if (ground := ground_task(model, task, MAX_PLANNING_ACTIONS)) is None:
            return False
        thought, is_solved = ThoughtSimulator(model), self.world.is_solved
        random_goals = (
            random.choices(range(len(ground.literals)), k=RANDOM_GOAL_COUNT)
            if ground.literals
            else []
        )
        for bit in (*ground.goals, *random_goals):
            state = ground.encode_state(self.world.observation.facts)
            rollout = None if state >> bit & 1 else thought.simulate(Call(ground, state, bit))
            steps = rollout.actions if rollout else ()
            is_executed = self._execute(step.operator.action.ground(step.binding) for step in steps)
            is_solved |= self.world.is_solved
            if not is_executed:
                break
        # Goal order is not learned until synthesis, so several goals need only be reachable.
        return is_solved or 1 < len(ground.goals) == len(task.goals)

    def _execute(self, plan: Iterable[Fact]) -> bool:
        for action in plan:
            before = self.world.observation
            for _ in range(1 + MAX_RETRIES):
                if self._has_budget:
                    self._learner.step(action)
                if self.world.observation is not before or not self._learner.is_mispredicted:
                    break
            if self.world.observation is before or self._learner.is_mispredicted:
                return False
        return True

    def _run_program(self, program: Program, seeds: Sequence[int]) -> tuple[int, float]:
        """Return the number of episodes that reach their goal, and their total return."""
        runner, world, solved_count, total_return = MethodRunner(program), self.world, 0, 0.0
        for seed in seeds:
            goal, start = self._learner.reset(seed), world.total_reward
            steps = runner.iter_steps(self._learner, goal, Random(seed), TEST_RESTARTS)
            for _ in range(TEST_STEPS):
                if not (self._has_budget and next(steps, None)):
                    break
            solved_count += world.is_solved
            total_return += (world.total_reward - start) * world.is_solved
        return solved_count, total_return

    def _synthesize_program(self, deadline: float) -> Program:
        learner, tasks = self._learner, []
        if not (operators := learner.get_operators()):
            return Program()
        learner.advice_facts, definitions = (
            learner.get_confirmed_facts(),
            learner.get_confirmed_definitions(),
        )
        for _ in range(TRAINING_TASK_COUNT):
            goal = self._reset()
            tasks.append(learner.get_task(definitions.get(goal.fact)))
        program = synthesize_program(
            operators,
            tasks,
            self._random,
            is_conjunctive=learner.has_goal_lists or bool(definitions),
            uses_goals=learner.has_goal_lists,
            extra_goals=get_subgoal_signatures(self._advice),
            without=self._without,
            deadline=deadline,
        ).program
        methods = list(map(_replace_types, program.methods))
        defined = [
            m for definition in definitions.values() for m in definition.convert_methods(methods)
        ]
        methods = [m for m in methods if m.goal != ALL_GOALS or learner.has_goal_lists]
        links = tuple(
            link._replace(conditions=tuple(c for c in link.conditions if c.modality != TYPE))
            for link in program.links
            if all(c.modality != TYPE or c.terms[0] in link.source.terms for c in link.conditions)
        )
        facts = tuple(self._advice_facts[fact] for fact in learner.advice_facts)
        return Program((*defined, *methods), facts, links=links)


def _omit_precondition(operator: Operator, random: Random) -> Operator:
    """Omit a random precondition, if every variable of the effects remains bound."""
    optional = [p for p in operator.preconditions if not p.modality and p not in operator.deletions]
    omitted = random.choice(optional) if optional else None
    relaxed = operator._replace(
        preconditions=tuple(p for p in operator.preconditions if p != omitted)
    )
    used = (v for literal in (*relaxed.effects, *relaxed.preconditions) for v in literal.variables)
    return relaxed if set(used) <= set(relaxed.variables) else operator


def _replace_types(method: Method) -> Method:
    """Inferred types exist only in training. At run time, the available actions take their place."""
    types = [c for c in method.conditions if c.modality == TYPE]
    conditions = [c for c in method.conditions if c not in types]
    bound = {v for c in (*conditions, method.goal) if c and c.positive for v in c.variables}
    if unbound := {c.terms[0] for c in types} - bound:
        action = method.steps[-1].literals[0]
        terms = tuple(term if term in unbound else WILDCARD for term in action.terms)
        conditions.append(Literal(action.predicate, terms, modality=AVAILABLE))
    steps = [
        s._replace(literals=tuple(c for c in s.literals if c.modality != TYPE))
        for s in method.steps
    ]
    return replace(method, conditions=tuple(conditions), steps=tuple(steps))
