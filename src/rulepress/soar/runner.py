"""Run an agent over a TaskSet, and load and save its knowledge base."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import batched
from math import ceil
from pathlib import Path

from rulepress._utils import progress
from rulepress._utils.exceptions import format_count
from rulepress._utils.files import PathLike
from rulepress._utils.jobs import distribute_tasks
from rulepress.rules.knowledge import format_entries, read_knowledge
from rulepress.rules.ruleset import RuleSet
from rulepress.soar.agent import Agent
from rulepress.soar.knowledge_base import KnowledgeBase
from rulepress.soar.policy import get_preference_kind
from rulepress.soar.report import Outcome, Report
from rulepress.soar.task import Domain
from rulepress.soar.task_set import TaskSet
from rulepress.store.agent_state import AgentState, load_agent_state, save_agent_state

BATCH_COUNT = 16  # of independent tasks; the results do not depend on it

type AgentFactory = Callable[[KnowledgeBase], Agent]


def read_knowledge_lines(path: PathLike | None) -> dict[str, str]:
    return {} if path is None else format_entries(read_knowledge(path)[0])


def open_knowledge_base(
    store: PathLike | None, domain: Domain, *, read_only: bool
) -> KnowledgeBase:
    """Load the domain's knowledge base. A missing store is created even if `read_only`."""
    initial_knowledge = read_knowledge_lines(domain.knowledge)
    if store is None:
        return KnowledgeBase(domain, AgentState("the agent", initial_knowledge))
    if is_new := not Path(store).exists():
        progress.log_info(f"Creating the store {store}, which does not exist yet.")
    state = load_agent_state(store, domain.name, initial_knowledge, write=is_new or not read_only)
    return KnowledgeBase(domain, state)


def save_knowledge_base(knowledge_base: KnowledgeBase, store: PathLike | None) -> None:
    if store is None:
        return
    state = knowledge_base.to_agent_state()
    changes = replace(
        state,
        experiences={task: state.experiences[task] for task in knowledge_base.new_tasks},
        error_counts=knowledge_base.new_error_counts,
    )
    save_agent_state(store, knowledge_base.domain.name, changes)
    knowledge_base.new_tasks.clear()
    knowledge_base.new_error_counts.clear()


def run_sequentially(agent: Agent, task_set: TaskSet, store: PathLike | None) -> list[Outcome]:
    """Save new experience after each task, so that an interrupted run keeps the earlier tasks."""
    knowledge_base, outcomes = agent.knowledge_base, []
    for task in task_set.create_tasks():
        outcomes.append(agent.run_task(task))
        if knowledge_base.new_tasks:
            save_knowledge_base(knowledge_base, store)
    if knowledge_base.unmined_row_count:
        knowledge_base.mine_rules()
        agent.load_rules()
    if agent.chunking:
        knowledge_base.chunks = agent.engine.serialize_chunks()
    save_knowledge_base(knowledge_base, store)
    return outcomes


def run_independently(
    create_agent: AgentFactory, knowledge_base: KnowledgeBase, task_set: TaskSet
) -> list[Outcome]:
    """Run each task on its own copy of `knowledge_base`, on the configured workers."""
    batches = batched(task_set.items, ceil(len(task_set.items) / BATCH_COUNT), strict=False)
    results = distribute_tasks(
        partial(_run_batch, create_agent, knowledge_base.to_agent_state()),
        [replace(task_set, items=batch) for batch in batches],
    )
    return [outcome for outcomes in results for outcome in outcomes]


def _run_batch(create_agent: AgentFactory, state: AgentState, task_set: TaskSet) -> list[Outcome]:
    outcomes = []
    with KnowledgeBase(task_set.domain, state) as knowledge_base:
        knowledge_base.has_warned = True
        for task in task_set.create_tasks():
            with create_agent(knowledge_base.fork()) as agent:
                outcomes.append(agent.run_task(task))
    return outcomes


def select_used_rules(agent: Agent, *, keep_worst: bool = False) -> RuleSet:
    """Keep the `best` rules that chunks name, and the other rules that excluded an action."""
    rules, uses = agent.knowledge_base.policy.rules, agent.knowledge_base.uses
    chunked = agent.engine.get_chunked_rules() if agent.chunking else None

    def is_used(index: int, kind: str) -> bool:
        if kind == "best" and chunked is not None:
            return index in chunked
        return uses[index] > 0 or (keep_worst and kind == "worst")

    used = tuple(
        rule for index, rule in enumerate(rules.rules) if is_used(index, get_preference_kind(rule))
    )
    progress.log_info(f"The replay keeps {len(used):,} of {format_count(len(rules), 'rule')}.")
    return replace(rules, rules=used).attach_definitions(rules.symbol_table)


def build_report(
    outcomes: list[Outcome], knowledge_base: KnowledgeBase, task_set: TaskSet
) -> Report:
    exception_count = sum(
        len(knowledge_base.get_exceptions(key)) for key in task_set.experience_keys
    )
    chunk_count = len(knowledge_base.chunks.splitlines())
    return Report(outcomes, len(knowledge_base.policy.rules), chunk_count, exception_count)
