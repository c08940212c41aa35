"""The child process of `learn`: train, induce, replay, and write the result to a JSON file."""

import faulthandler
import json
import sys
from collections.abc import Callable
from math import sqrt
from pathlib import Path
from statistics import fmean, variance
from typing import Any

from rulepress._utils.exceptions import InputError, format_count
from rulepress.backends.soar.syntax import EXCISE_RL_RULES
from rulepress.productions.isolation import limit_memory
from rulepress.soar.user_agent.policy_induction import induce_productions
from rulepress.soar.user_agent.session import AgentSession, Step
from rulepress.soar.user_agent.training import (
    MAX_EPISODE_DECISIONS,
    EpisodeResult,
    Trainer,
    measure_episode,
)

REPLAY_EPISODES = 20
PENALTY_FACTORS = (1, 3, 0.25)  # after a failed replay: simpler productions, then more exact ones
MAX_BASELINE_DECISIONS = 1000  # in one episode
TRAINING_TIME_SHARE = 0.4  # of the timeout
MAX_LOST_SHARE = 0.1  # of the return that training gains over the untrained agent
_ADVICE = "Elaborate the state or the operators with what distinguishes good choices"
_HEADER = """\
# Written by rulepress: {new} in place of {old}.
# Source this file after the agent."""


def learn_policy(
    agent: Path, directory: Path, max_decisions: int, timeout: float, seed: int
) -> dict[str, Any]:
    session = AgentSession(agent, seed)
    trainer = Trainer(session, seed)
    trainer.train(max_decisions, TRAINING_TIME_SHARE * timeout)
    untrained = [measure_episode(session, MAX_BASELINE_DECISIONS) for _ in range(REPLAY_EPISODES)]
    message = (
        f"the trained agent does not halt in {MAX_EPISODE_DECISIONS:,} decisions; check that "
        "halting earns more reward than a loop, and that the RL rules tell its states apart"
    )
    trained = _run_halting_episodes(session, message, trainer.select_greedily)
    for penalty_factor in PENALTY_FACTORS:
        productions, agreement = induce_productions(trainer, seed, penalty_factor)
        header = _HEADER.format(
            new=format_count(len(productions), "production"),
            old=format_count(trainer.rl_rule_count, "RL rule"),
        )
        source = "\n\n".join([header, EXCISE_RL_RULES, *productions]) + "\n"
        (policy_path := directory / "policy.soar").write_text(source, encoding="utf-8")
        session = AgentSession(agent, seed + 1)
        session.source_file(policy_path)
        try:
            replayed = _replay_productions(session, trained, untrained)
            break
        except InputError:
            if penalty_factor == PENALTY_FACTORS[-1]:
                raise
    return {
        "source": source,
        "productions": len(productions),
        "rl_rules": trainer.rl_rule_count,
        "states": len(trainer.model),
        "training_decisions": trainer.decision_count,
        "is_complete": trainer.is_complete,
        "agreement": agreement,
        "replayed": _summarize_episodes(replayed),
        "trained": _summarize_episodes(trained),
        "untrained": _summarize_episodes(untrained),
    }


def _run_halting_episodes(
    session: AgentSession, message: str, decide: Callable[[Step], None] | None = None
) -> list[EpisodeResult]:
    """Raise InputError with `message` at the first episode that does not halt."""
    results = []
    for _ in range(REPLAY_EPISODES):
        results.append(measure_episode(session, MAX_EPISODE_DECISIONS, decide))
        if not results[-1].has_halted:
            raise InputError(message)
    return results


def _replay_productions(
    session: AgentSession, trained: list[EpisodeResult], untrained: list[EpisodeResult]
) -> list[EpisodeResult]:
    message = (
        "with the learned productions, the agent does not always halt in "
        f"{MAX_EPISODE_DECISIONS:,} decisions. {_ADVICE}"
    )
    replayed = unchunked = _run_halting_episodes(session, message)
    if session.remove_chunks():  # they shorten episodes, which changes the returns
        unchunked = _run_halting_episodes(session, message)
    _require_equal_return(unchunked, trained, untrained)
    return replayed


def _require_equal_return(
    replayed: list[EpisodeResult], trained: list[EpisodeResult], untrained: list[EpisodeResult]
) -> None:
    actual, expected, baseline = (
        [episode.discounted_return for episode in episodes]
        for episodes in (replayed, trained, untrained)
    )
    standard_error = sqrt((variance(actual) + variance(expected)) / REPLAY_EPISODES)
    margin = max(3 * standard_error, MAX_LOST_SHARE * abs(fmean(expected) - fmean(baseline)))
    if fmean(actual) < fmean(expected) - margin - 1e-9:
        raise InputError(
            f"the learned productions return {fmean(actual):.4g} in the replay, and the learned "
            f"values {fmean(expected):.4g}. {_ADVICE}"
        )


def _summarize_episodes(episodes: list[EpisodeResult]) -> dict[str, float]:
    return {
        "episodes": len(episodes),
        "halted": sum(episode.has_halted for episode in episodes),
        "mean_decisions": fmean(episode.decisions for episode in episodes),
        "mean_return": fmean(episode.discounted_return for episode in episodes),
    }


def main() -> None:
    request, directory = json.load(sys.stdin), Path.cwd()  # the agent's commands may change it
    limit_memory()
    faulthandler.dump_traceback_later(request["timeout"] + 5, exit=True)  # if the parent is killed
    reply: dict[str, Any]
    try:
        agent = Path(request.pop("agent"))
        reply = {"result": learn_policy(agent, directory, **request)}
    except InputError as error:
        reply = {"error": str(error)}
    (directory / "reply.json").write_text(json.dumps(reply), encoding="utf-8")


if __name__ == "__main__":
    main()
