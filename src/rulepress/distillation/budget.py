"""The search's budget in steps. It depends on no clock, so that results are reproducible."""

from rulepress.envs.environment import Environment

COMPILED_STEP_BUDGET = 100_000_000  # this and the next two are at effort 1
GYMNASIUM_STEP_BUDGET = 3_200_000
MAX_EPISODE_BUDGET = 400_000  # in Gymnasium
# The approximate time of a step relative to Hopper's, for Gymnasium's tasks that are slower.
_STEP_COSTS = {
    "Walker2dEnv": 1.1,
    "BipedalWalker": 1.6,
    "AntEnv": 2.0,
    "HumanoidEnv": 3.5,
    "HumanoidStandupEnv": 5.0,
}


def get_step_cost(env: Environment) -> float:
    return _STEP_COSTS.get(type(env.prototype.unwrapped).__name__, 1.0)


def compute_step_budget(env: Environment, episode_cost: float, *, is_compiled: bool) -> float:
    if is_compiled:
        return COMPILED_STEP_BUDGET
    return min(GYMNASIUM_STEP_BUDGET / get_step_cost(env), MAX_EPISODE_BUDGET * episode_cost)
