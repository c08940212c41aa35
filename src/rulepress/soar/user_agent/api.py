"""The public function behind `soar learn`."""

import json
import re
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError, format_count
from rulepress._utils.files import PathLike, translate_file_errors, write_text
from rulepress._utils.parameters import format_parameter, validate_integer, validate_number
from rulepress._utils.public import public_function
from rulepress.productions.isolation import MAX_MEMORY_BYTES, start_child
from rulepress.productions.kernel import require_soar

MAX_TIMEOUT = 1_000_000


@dataclass(frozen=True)
class EpisodeSummary:
    """Episodes of a Soar-RL agent. A return is the top state's, at the agent's discount rate."""

    episodes: int
    halted: int
    mean_decisions: float
    mean_return: float

    def __str__(self) -> str:
        return (
            f"{self.halted} of {self.episodes} episodes halt; means of "
            f"{self.mean_decisions:,.4g} decisions and return {self.mean_return:.4g}"
        )


@dataclass(frozen=True)
class LearnedPolicy:
    """The productions that replace a Soar-RL agent's RL rules, and the result of their replay."""

    source: str  # Soar text, to source after the agent
    productions: int
    rl_rules: int  # including templates
    states: int  # with a choice, as the RL rules distinguish them
    training_decisions: int
    is_complete: bool  # whether training tried every operator in each of those states
    agreement: float  # the share of sampled states in which the productions allow only the best
    replayed: EpisodeSummary  # with the productions
    trained: EpisodeSummary  # with the learned values
    untrained: EpisodeSummary  # with the RL rules as sourced

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return (
            f"{format_count(self.rl_rules, 'RL rule')} became "
            f"{format_count(self.productions, 'production')}, from {format_count(self.states, 'state')} "
            f"({self.agreement:.0%} optimal) in {format_count(self.training_decisions, 'decision')}.\n"
            f"  with the productions: {self.replayed}\n"
            f"  with learned values:  {self.trained}\n"
            f"  untrained:            {self.untrained}"
        )


@public_function
def learn(
    agent: PathLike,
    output: PathLike | None = None,
    *,
    max_decisions: int = 50_000,
    timeout: float = 300,
    seed: int = 0,
) -> LearnedPolicy:
    """Train a Soar-RL agent in the kernel, and return productions that replace its RL rules.

    Sourcing the agent runs its commands with your privileges, so pass only a file that you trust.

    Parameters
    ----------
    agent : path
        The file that loads the agent. The agent must simulate its own task, and halt at its end.
    output : path, optional
        The file for the productions. It is written only if their replay succeeds.
    max_decisions : int, default 50,000
        Decisions of training, which ends earlier when nothing is left to explore, or after 40% of
        `timeout`.
    timeout : float, default 300
        Seconds after which the child process that runs the agent is stopped.
    seed : int, default 0
        Seed of the exploration and of the kernel.

    Returns
    -------
    LearnedPolicy
        The productions in `source`, and the replay beside the trained and the untrained agent.

    Examples
    --------
    >>> learn("examples/corridor.soar").replayed.halted  # doctest: +SKIP
    20
    """
    validate_integer("max_decisions", max_decisions, 1)
    validate_number("timeout", timeout, 0, MAX_TIMEOUT)
    validate_integer("seed", seed)
    require_soar()
    _protect_agent_file(output)
    with translate_file_errors(agent):
        Path(agent).open("rb").close()
        progress.log_info(f"Sourcing {agent} runs its commands, in a child process.")
        progress.set_status("Training the agent")
        request = {"agent": str(Path(agent).absolute()), "max_decisions": int(max_decisions)}
        result = _run_worker(request | {"timeout": float(timeout), "seed": int(seed)})
    summaries: dict[str, Any] = {
        name: EpisodeSummary(**result[name]) for name in ("replayed", "trained", "untrained")
    }
    policy = LearnedPolicy(**result | summaries)
    if not policy.is_complete:
        progress.warn(
            "Training left operators untried, so the productions may not be optimal; "
            f"raise {format_parameter('max_decisions')} or {format_parameter('timeout')}."
        )
    if output is not None:
        write_text(output, policy.source)
    return policy


def _protect_agent_file(output: PathLike | None) -> None:
    """The kernel does not report which files it sources, so any handwritten one is protected."""
    if output is not None and Path(output).is_file():
        content = Path(output).read_bytes()
        is_program = re.search(rb"(?m)^\s*([sg]p\s*\{|source\s|load\s)", content)
        if is_program and not content.startswith(b"# Written by rulepress"):
            raise InputError(
                f"{output} holds Soar code that may be the agent's; choose another output"
            )


def _run_worker(request: dict[str, Any]) -> dict[str, Any]:
    with TemporaryDirectory(prefix="rulepress-") as directory:
        with start_child(
            "rulepress.soar.user_agent.worker", directory, subprocess.DEVNULL
        ) as child:
            try:
                child.communicate(json.dumps(request).encode(), request["timeout"])
            except subprocess.TimeoutExpired:
                raise InputError(
                    f"learning took over {request['timeout']:g} s; check for a `run` command in the "
                    f"agent and for productions that retrigger themselves, or raise "
                    f"{format_parameter('timeout')}"
                ) from None
            finally:
                child.kill()
        if not (reply_path := Path(directory, "reply.json")).exists():
            raise InputError(
                f"the agent stopped the Soar kernel, or took over {MAX_MEMORY_BYTES >> 30} GiB; "
                "check for a production that retriggers itself or joins many values"
            )
        reply = json.loads(reply_path.read_text(encoding="utf-8"))
    if "error" in reply:
        raise InputError(reply["error"])
    return reply["result"]
