"""Create an Environment from an id, an instance or a constructor."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
from gymnasium.envs import registration
lazy from gymnasium.envs.toy_text.frozen_lake import generate_random_map

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import (
    InputError,
    format_list,
    prefix_errors,
    quote_value,
    suggest_name,
)
from rulepress._utils.importing import guard_user_code, import_object, import_user_module
from rulepress._utils.parameters import format_parameter, validate_integer
from rulepress.data.numbers import validate_discount
from rulepress.envs.action_spaces import create_action_space
from rulepress.envs.bins import parse_bins
from rulepress.envs.builtin import find_builtin_spec
from rulepress.envs.environment import Environment
from rulepress.envs.instances import (
    SIMULATOR_MODULES,
    InstanceCopier,
    RepeatableFactory,
    get_time_limit,
    require_gymnasium_instance,
    suppress_mujoco_warnings,
)

type EnvironmentSource = (
    str | gymnasium.Env[Any, Any] | registration.EnvSpec | Environment | Callable[..., Any]
)
type Decoder = str | Callable[[Any], Any]

gymnasium.register("rulepress/Sokoban-v0", "rulepress.envs.sokoban.env:SokobanEnv")


def open_environment(
    env: Any,
    *,
    env_args: Mapping[str, Any] | None = None,
    decoder: Decoder | None = None,
    bins: Any = None,
    max_steps: int | None = None,
    discount: float | None = None,
) -> Environment:
    """Adapt `env`: an id, `MODULE:NAME`, a Gymnasium environment, or a function that makes one.

    An environment can name its actions in `action_names`, and define `features(observation)`.
    """
    if not isinstance(env, Environment):
        env = _create_environment(resolve_source(env), dict(env_args or {}))
    elif env_args:
        raise InputError(
            f"this environment already exists, so it takes no {format_parameter('env_args')}"
        )
    changes: dict[str, Any] = {}
    if decoder is not None:
        function = import_object(decoder) if isinstance(decoder, str) else decoder
        name = getattr(function, "__name__", type(function).__name__)
        changes |= {"decoder": function, "decoder_name": name}
        changes |= {"feature_aliases": (), "feature_order": ()}
    if max_steps is not None:
        changes["max_steps"] = validate_integer("max_steps", max_steps, 1, limits.MAX_EPISODE_STEPS)
    if discount is not None:
        changes["discount"] = validate_discount(discount)
    env = replace(env, **changes) if changes else env
    with prefix_errors(env.name):
        return env if bins is None else replace(env, bins=parse_bins(bins, env.axes))


def _create_environment(source: Any, arguments: dict[str, Any]) -> Environment:
    factory: Callable[[], Any]
    env_id = constructor_name = None
    if isinstance(source, registration.EnvSpec):
        name = env_id = source.id
        factory = partial(_make_registered, source, _fix_random_map(source, arguments))
    elif isinstance(source, gymnasium.Env) and not arguments:
        spec = source.unwrapped.spec
        name, factory = spec.id if spec else type(source.unwrapped).__name__, InstanceCopier(source)
    elif callable(source):
        name = constructor_name = getattr(source, "__name__", "the environment")
        factory = partial(source, **arguments)
    else:
        raise InputError("an environment is an id, a Gymnasium environment, or a function for one")
    accepted = get_parameter_names(source) if arguments else []
    if "kwargs" not in accepted and (unknown := min(set(arguments) - set(accepted), default=None)):
        raise InputError(
            f"{name} takes no argument {quote_value(unknown)}; {suggest_name(unknown, accepted)}"
        )
    with guard_user_code(f"making {name}"):
        instance = factory()
    require_gymnasium_instance(instance, name)
    with prefix_errors(name):
        action_space = create_action_space(instance.action_space, _get_action_names(instance))
    suffix = format_list(f"{key}={value}" for key, value in arguments.items())
    # Gymnasium's simulators have deterministic constructors, and their instances are slow to compare.
    is_simulator = str(getattr(source, "entry_point", "")).startswith(SIMULATOR_MODULES)
    is_repeatable = is_simulator or isinstance(factory, InstanceCopier)
    return Environment(
        f"{name} ({suffix})" if suffix else name,
        factory if is_repeatable else RepeatableFactory(factory, instance),
        action_space,
        get_time_limit(instance),
        decoder=_get_own_decoder(instance),
        id=env_id,
        constructor_name=constructor_name,
        arguments=arguments,
    )


def resolve_source(source: Any, *, quiet: bool = False) -> Any:
    """Return the EnvSpec or the object that a string names. Other values pass through."""
    if not isinstance(source, str):
        return source
    module, _, name = source.strip().rpartition(":")
    if module and hasattr(import_user_module(module), name):
        return import_object(source.strip())
    spec = find_spec(name)
    if spec is None:
        hint = suggest_name(name, (key for key in gymnasium.registry if "Environment" not in key))
        raise InputError(f"there is no environment {quote_value(name)}; {hint}")
    if not quiet and name[-1].isdigit() and spec.id.casefold() != name.casefold():
        progress.warn(f"{name} is retired, so its successor {spec.id} is used.")
    return spec


def find_spec(name: str) -> registration.EnvSpec | None:
    """Look up an id in any letter case. A retired or missing version gives the latest."""
    if name in gymnasium.registry and not _is_placeholder(gymnasium.registry[name]):
        return gymnasium.registry[name]
    stem, separator, suffix = name.casefold().rpartition("-v")
    stem, version = (
        (stem, int(suffix)) if separator and suffix.isdecimal() else (name.casefold(), -1)
    )
    specs = {
        spec.version or 0: spec
        for spec in gymnasium.registry.values()
        if registration.get_env_id(spec.namespace, spec.name, None).casefold() == stem
        and not _is_placeholder(spec)
    }
    return specs.get(version, specs[max(specs)]) if specs and version <= max(specs) else None


def _is_placeholder(spec: registration.EnvSpec) -> bool:
    """Gymnasium keeps the ids of the retired mujoco-py tasks, with an entry point that raises."""
    return getattr(spec.entry_point, "__name__", "") == "_raise_mujoco_py_error"


def get_parameter_names(source: Any) -> list[str]:
    """Return the keyword arguments of an environment's constructor; "kwargs" stands for any."""
    if isinstance(source, registration.EnvSpec):
        with guard_user_code(f"making {source.id}"):
            entry = source.entry_point
            source = registration.load_env_creator(entry) if isinstance(entry, str) else entry
        return [*get_parameter_names(source), "max_episode_steps"]
    parameters = inspect.signature(source).parameters.values() if callable(source) else ()
    return ["kwargs" if p.kind is p.VAR_KEYWORD else p.name for p in parameters]


def _fix_random_map(spec: registration.EnvSpec, arguments: dict[str, Any]) -> dict[str, Any]:
    """Seed FrozenLake's random map, so that separate commands also share it."""
    settings = spec.kwargs | arguments
    is_frozen_lake = spec.entry_point == "gymnasium.envs.toy_text.frozen_lake:FrozenLakeEnv"
    if not is_frozen_lake or settings.get("desc") is not None or settings.get("map_name", "4x4"):
        return arguments
    progress.log_info("With map_name=None, the map is generate_random_map(seed=0).")
    return arguments | {"desc": generate_random_map(seed=0)}


def _make_registered(spec: registration.EnvSpec, arguments: dict[str, Any]) -> Any:
    if isinstance(spec.entry_point, str):
        registration.load_env_creator(spec.entry_point)  # which may import MuJoCo
    # Gymnasium warns about an older version that the user chose.
    with warnings.catch_warnings(action="ignore"), suppress_mujoco_warnings():
        return gymnasium.make(spec, **({"disable_env_checker": True} | arguments))


def _get_own_decoder(env: Any) -> Any:
    method = getattr(env.unwrapped, "features", None)
    has_same_space = env.observation_space == env.unwrapped.observation_space
    return method if callable(method) and has_same_space else None


def _get_action_names(env: Any) -> Sequence[object]:
    spec = find_builtin_spec(env)
    return getattr(env.unwrapped, "action_names", spec.get_action_names(env) if spec else ())
