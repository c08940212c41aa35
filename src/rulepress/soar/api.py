"""The public functions behind the `soar` commands."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from rulepress._utils.exceptions import InputError
from rulepress._utils.files import PathLike
from rulepress._utils.jobs import configure_workers
from rulepress._utils.parameters import format_parameter
from rulepress._utils.public import public_function
from rulepress.api.docstrings import document_parameters
from rulepress.envs.sokoban.levels import LevelSource
from rulepress.rules.loader import resolve_rules
from rulepress.rules.rule import Rule
from rulepress.rules.ruleset import RuleSet
from rulepress.soar import runner
from rulepress.soar.agent import Agent
from rulepress.soar.knowledge_base import KnowledgeBase
from rulepress.soar.policy import get_preference_kind
from rulepress.soar.program import build_program
from rulepress.soar.push_task import SOKOBAN_PUSHES
from rulepress.soar.report import MAX_STEPS, Report
from rulepress.soar.task_set import TaskSet, build_task_set
from rulepress.store.agent_state import AgentState, get_agent_ruleset_id


@document_parameters
@public_function
def train(
    levels: LevelSource | None = None,
    store: PathLike | None = None,
    *,
    prune: bool = False,
    chunking: bool = True,
    max_steps: int = MAX_STEPS,
    env: Any = None,
    episodes: int | None = None,
    env_args: Mapping[str, Any] | None = None,
    decoder: str | Callable[[Any], Any] | None = None,
    bins: Any = None,
    seed: int = 0,
) -> Report:
    """Explore each task exhaustively, mine rules from all of them, and replay to form chunks.

    Parameters
    ----------
    levels : path, str, Level, or an iterable of these, optional
        Sokoban levels. Pass either `levels` or `env`.
    store : path, optional
        The store that keeps what is learned. It is created if missing. None keeps nothing.
    prune : bool, default False
        Drop the `best` rules that the replay does not use. Requires `chunking`.
    chunking : bool, default True
        Compile the rules' decisions into chunks.
    max_steps : int, default 5,000,000
        Environment steps per level or episode, including those of learning.
    episodes : int, optional
        With `env`, the number of episodes (20 by default). Episode i has the seed `seed + i`.

    Returns
    -------
    Report
        The outcome of each task during training, and the final rule and chunk counts.

    Examples
    --------
    >>> train("6#|#@$-.#|6#").levels[0].moves
    'rr'
    """
    if prune and not chunking:
        raise InputError(
            f"{format_parameter('prune', True)} finds the used rules from their chunks, "
            f"so it cannot be combined with {format_parameter('chunking', False)}"
        )
    env_options = {"env_args": env_args, "decoder": decoder, "bins": bins}
    task_set = build_task_set(levels, env, env_options, episodes, max_steps, seed).select_domain(
        store
    )
    with runner.open_knowledge_base(store, task_set.domain, read_only=False) as knowledge_base:
        create_agent = partial(Agent, knowledge_base, chunking=chunking, max_steps=max_steps)
        with create_agent(learning=True, exhaustive=True) as agent:
            outcomes = runner.run_sequentially(agent, task_set, store)
        pairs = zip(task_set.items, outcomes, strict=True)
        solved = replace(task_set, items=[item for item, outcome in pairs if outcome.solved])
        for is_pruning in [True, False] if prune else [False]:
            knowledge_base.set_rules(knowledge_base.policy.rules)  # resets uses and chunks
            with create_agent(learning=False, exhaustive=False) as agent:
                runner.run_sequentially(agent, solved, None)
                if is_pruning:
                    knowledge_base.set_rules(runner.select_used_rules(agent, keep_worst=True))
        runner.save_knowledge_base(knowledge_base, store)
        return runner.build_report(outcomes, knowledge_base, task_set)


@document_parameters
@public_function
def solve(
    levels: LevelSource | None = None,
    store: PathLike | None = None,
    *,
    learning: bool = True,
    frozen: bool = False,
    rules: RuleSet | PathLike | None = None,
    chunking: bool = True,
    max_steps: int = MAX_STEPS,
    env: Any = None,
    episodes: int | None = None,
    env_args: Mapping[str, Any] | None = None,
    decoder: str | Callable[[Any], Any] | None = None,
    bins: Any = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Report:
    """Run each task with the stored rules, and learn at an impasse only until it is solved.

    With `frozen=True` or `learning=False` the tasks are independent and the store is not modified.
    `rules`, `jobs` and `scheduler` require one of the two.

    Parameters
    ----------
    levels : path, str, Level, or an iterable of these, optional
        Sokoban levels. Pass either `levels` or `env`.
    store : path, optional
        The agent's store. It is created if missing. None starts untrained and keeps nothing.
    learning : bool, default True
        Learn at an impasse. If False, the task ends unsolved there.
    frozen : bool, default False
        Start each task from the store's initial contents.
    rules : RuleSet or path, optional
        Preference rules in priority order, which replace the store's rules for this run.
    chunking : bool, default True
        Compile the rules' decisions into chunks.
    max_steps : int, default 5,000,000
        Environment steps per level or episode, including those of learning.
    episodes : int, optional
        With `env`, the number of episodes (20 by default). Episode i has the seed `seed + i`.

    Returns
    -------
    Report
        The outcome of each task, and the rule and chunk counts.

    Examples
    --------
    >>> solve("6#|#@$-.#|6#").solved
    1
    """
    env_options = {"env_args": env_args, "decoder": decoder, "bins": bins}
    task_set = build_task_set(levels, env, env_options, episodes, max_steps, seed)
    is_independent = frozen or not learning
    if not is_independent:
        hint = f"add {format_parameter('frozen', True)} or {format_parameter('learning', False)}"
        if scheduler or (jobs or 1) > 1:
            raise InputError(f"tasks that update the store run sequentially; {hint}")
        if rules is not None:
            raise InputError(f"{format_parameter('rules')} cannot be saved in the store; {hint}")
    create_agent = partial(
        Agent, learning=learning, exhaustive=False, chunking=chunking, max_steps=max_steps
    )
    rules = None if rules is None else resolve_rules(rules)
    task_set = task_set.select_domain(store, rules)
    domain = task_set.domain
    with runner.open_knowledge_base(store, domain, read_only=is_independent) as knowledge_base:
        if rules is not None:
            knowledge_base.set_rules(knowledge_base.adapt_rules(rules))
        if is_independent:
            with configure_workers(jobs, scheduler):
                outcomes = runner.run_independently(create_agent, knowledge_base, task_set)
        else:
            with create_agent(knowledge_base) as agent:
                outcomes = runner.run_sequentially(agent, task_set, store)
        return runner.build_report(outcomes, knowledge_base, task_set)


@document_parameters
@public_function
def replay(
    rules: RuleSet | PathLike,
    levels: LevelSource | None = None,
    *,
    knowledge: PathLike | None = None,
    chunking: bool = True,
    max_steps: int = MAX_STEPS,
    env: Any = None,
    episodes: int | None = None,
    env_args: Mapping[str, Any] | None = None,
    decoder: str | Callable[[Any], Any] | None = None,
    bins: Any = None,
    seed: int = 0,
) -> tuple[Report, RuleSet]:
    """Run each task with the given preference rules and no learning, and find the rules used.

    Parameters
    ----------
    rules : RuleSet or path
        Preference rules. They are tried in order of decreasing confidence.
    levels : path, str, Level, or an iterable of these, optional
        Sokoban levels. Pass either `levels` or `env`.
    knowledge : path or str, optional
        Productions that derive the rules' external inputs.
    chunking : bool, default True
        Compile the rules' decisions into chunks.
    max_steps : int, default 5,000,000
        Environment steps per level or episode.
    episodes : int, optional
        With `env`, the number of episodes (20 by default). Episode i has the seed `seed + i`.

    Returns
    -------
    report : Report
        The outcome of each task.
    used_rules : RuleSet
        The rules that selected an action, or excluded one that would have been selected.
    """
    rules = resolve_rules(rules)
    env_options = {"env_args": env_args, "decoder": decoder, "bins": bins}
    task_set = build_task_set(levels, env, env_options, episodes, max_steps, seed).select_domain(
        None, rules
    )
    state = AgentState(str(knowledge), runner.read_knowledge_lines(knowledge))
    with KnowledgeBase(task_set.domain, state) as knowledge_base:
        rules = knowledge_base.adapt_rules(rules)
        knowledge_base.set_rules(replace(rules, rules=tuple(sorted(rules.rules, key=_rank_rule))))
        with Agent(
            knowledge_base, learning=False, exhaustive=False, chunking=chunking, max_steps=max_steps
        ) as agent:
            outcomes = runner.run_sequentially(agent, task_set, None)
            return runner.build_report(
                outcomes, knowledge_base, task_set
            ), runner.select_used_rules(agent)


@document_parameters
@public_function
def learned_rules(
    store: PathLike,
    env: Any = None,
    *,
    env_args: Mapping[str, Any] | None = None,
    decoder: str | Callable[[Any], Any] | None = None,
    bins: Any = None,
) -> RuleSet:
    """Return the agent's rules as a decision list for `predict`, `explain` and `export`.

    Parameters
    ----------
    store : path
        A store in which the agent was trained.
    env : str, gymnasium.Env or callable, optional
        The environment whose rules to return. The default is Sokoban.

    Returns
    -------
    RuleSet
        Its `else` rule marks the states in which the agent would reach an impasse. Sokoban's
        rules describe one box, as `SokobanEnv.describe_boxes` does, and give the direction of a push.
    """
    with _open_trained_store(store, env, env_args, decoder, bins) as knowledge_base:
        return knowledge_base.policy.to_readable_list()


@document_parameters
@public_function
def format_productions(
    store: PathLike,
    env: Any = None,
    *,
    env_args: Mapping[str, Any] | None = None,
    decoder: str | Callable[[Any], Any] | None = None,
    bins: Any = None,
) -> str:
    """Return the productions that the agent loads into the kernel, and its chunks.

    Parameters
    ----------
    store : path
        A store in which the agent was trained.
    env : str, gymnasium.Env or callable, optional
        The environment whose productions to return. The default is Sokoban.

    Returns
    -------
    str
        Soar text. Sokoban's productions have variables over the boxes and their pushes.
    """
    with _open_trained_store(store, env, env_args, decoder, bins) as knowledge_base:
        program, _ = build_program(knowledge_base.policy.rules, knowledge_base.domain.object_name)
        return f"{program}\n{knowledge_base.chunks}".rstrip() + "\n"


def _open_trained_store(
    store: PathLike, env: Any, env_args: Any, decoder: Any, bins: Any
) -> KnowledgeBase:
    task_set = TaskSet(SOKOBAN_PUSHES, (), 0)
    if env is not None:
        env_options = {"env_args": env_args, "decoder": decoder, "bins": bins}
        task_set = build_task_set(None, env, env_options, None, MAX_STEPS, 0)
    domain = task_set.select_domain(store).domain
    if get_agent_ruleset_id(store, domain.name) is None:
        raise InputError(f"{store}: it has no rules for {domain.name}; train the agent first")
    return runner.open_knowledge_base(store, domain, read_only=True)


def _rank_rule(rule: Rule) -> tuple[float, bool, float]:
    """Sort key. Handwritten rules have no evidence; they come first and keep their order."""
    if rule.evidence is None:
        return -2, False, 0
    return -rule.evidence.confidence, get_preference_kind(rule) != "best", -rule.evidence.support
