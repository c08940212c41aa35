"""Teachers from Stable-Baselines3 and ONNX files."""

import json
import shutil
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from saved_models import Global, dump_pickle, write_model, write_normalizer

import rulepress
from rulepress.distillation.teachers.mlp import ACTIVATIONS, MlpNetwork
from rulepress.distillation.teachers.sb3_files import read_model
from rulepress.distillation.teachers.teacher import Teacher
from rulepress.envs.factory import find_spec, open_environment
from rulepress.envs.policy import ObservationBatch
from rulepress.evaluation.returns import ReturnEvaluator

ACTOR_CRITIC = "stable_baselines3.common.policies.ActorCriticPolicy"
SAC, TD3 = "stable_baselines3.sac.policies.SACPolicy", "stable_baselines3.td3.policies.TD3Policy"
PENDULUM, MOUNTAIN_CAR = open_environment("Pendulum-v1"), open_environment("MountainCar-v0")
BOX = spaces.Box(np.float32([0, -2]), np.float32([1, 2]))
X = np.random.default_rng(0).normal(size=(40, 3))
ACTOR_LAYERS = "mlp_extractor.policy_net.0", "action_net"


def create_weights(names, sizes):
    rng, weights = np.random.default_rng(1), {}
    for name, inputs, outputs in zip(names, sizes, sizes[1:], strict=False):
        weights[f"{name}.weight"] = rng.normal(size=(outputs, inputs)).astype(np.float32)
        weights[f"{name}.bias"] = rng.normal(size=outputs).astype(np.float32)
    return weights


def run_layers(weights, x, activation):
    first, first_bias, second, second_bias = weights.values()
    return activation(x @ first.T + first_bias) @ second.T + second_bias


def relu(x):
    return x.clip(0)


def squash(x):
    return np.tanh(x) * [0.5, 2] + [0.5, 0]


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize(
    ("policy_class", "names", "options", "space", "width", "activation", "decode"),
    [
        (ACTOR_CRITIC, ACTOR_LAYERS, {}, BOX, 2, np.tanh, lambda y: y.clip(BOX.low, BOX.high)),
        (ACTOR_CRITIC, ACTOR_LAYERS, {"squash_output": True}, BOX, 2, np.tanh, squash),
        (ACTOR_CRITIC, ("mlp_extractor.shared_net.0", "action_net"),
         {"activation_fn": "<class 'torch.nn.modules.activation.ReLU'>"},
         spaces.Discrete(3), 3, relu, softmax),
        (ACTOR_CRITIC, ACTOR_LAYERS, {}, spaces.MultiBinary(2), 2, np.tanh, lambda y: y > 0),
        (ACTOR_CRITIC, ACTOR_LAYERS, {}, spaces.MultiDiscrete([2, 3]), 5, np.tanh,
         lambda y: np.c_[y[:, :2].argmax(1), y[:, 2:].argmax(1)]),
        (SAC, ("actor.latent_pi.0", "actor.mu"), {}, BOX, 2, relu, squash),
        ("sb3_contrib.tqc.policies.TQCPolicy", ("actor.latent_pi.0", "actor.mu.0"), {}, BOX, 2, relu,
         lambda y: squash(y.clip(-2, 2))),
        (TD3, ("actor.mu.0", "actor.mu.2"), {}, BOX, 2, relu, squash),
        ("sb3_contrib.ars.policies.ARSPolicy", ("action_net.0", "action_net.2"), {}, BOX, 2, relu, squash),
        ("stable_baselines3.dqn.policies.DQNPolicy", ("q_net.q_net.0", "q_net.q_net.2"), {},
         spaces.Discrete(3), 3, relu, lambda y: y),
        ("sb3_contrib.qrdqn.policies.QRDQNPolicy",
         ("quantile_net.quantile_net.0", "quantile_net.quantile_net.2"), {}, spaces.Discrete(3), 6, relu,
         lambda y: (y[:, :3] + y[:, 3:]) / 2),
    ],
)  # fmt: skip
def test_forward_pass(
    tmp_path, is_zip, policy_class, names, options, space, width, activation, decode
):
    weights = create_weights(names, (3, 5, width))
    env = SimpleNamespace(observation_space=spaces.Box(-9, 9, (3,)), action_space=space)
    targets = {"actor_target.mu.0.weight": X, "q_net_target.q_net.0.weight": X}
    path = tmp_path / "m.zip"
    write_model(path, policy_class, env, weights | targets, is_zip=is_zip, policy_kwargs=options)
    assert np.allclose(
        MlpNetwork(read_model(path), None)(X), decode(run_layers(weights, X, activation))
    )


def test_dict_observations_are_concatenated_and_one_hot(tmp_path):
    space = spaces.Dict({"a": spaces.Discrete(2), "b": spaces.Box(-9, 9, (1,))})
    env = SimpleNamespace(observation_space=space, action_space=BOX)
    weights = create_weights(("actor.mu.0", "actor.mu.2"), (3, 4, 2))
    network = MlpNetwork(read_model(write_model(tmp_path / "m.zip", TD3, env, weights)), None)
    expected = squash(run_layers(weights, np.array([[0, 1, 0.3]]), relu))
    assert np.allclose(network([{"b": np.array([0.3]), "a": 1}]), expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("ELU", -0.632121), ("SELU", -1.111331), ("GELU", -0.158655), ("SiLU", -0.268941),
     ("Mish", -0.303401), ("LeakyReLU", -0.01), ("Softplus", 0.313262), ("Sigmoid", 0.268941)],
)  # fmt: skip
def test_activation_at_minus_one(name, expected):
    assert ACTIVATIONS[name](np.array([-1.0]))[0] == pytest.approx(expected, abs=1e-6)


@pytest.fixture
def zoo_run(tmp_path):
    weights = create_weights(ACTOR_LAYERS, (3, 4, 1))
    path = write_model(tmp_path / "Pendulum-v1.zip", ACTOR_CRITIC, PENDULUM.prototype, weights)
    write_normalizer(tmp_path / "Pendulum-v1" / "vecnormalize.pkl", np.ones(3), np.full(3, 0.25), 3)
    shutil.copy(path, tmp_path / "best_model.zip")
    return path, run_layers(weights, (2 * (X - 1)).clip(-3, 3), np.tanh).clip(-2, 2)


def test_normalizer_is_found_or_named(zoo_run, tmp_path):
    path, expected = zoo_run
    for teacher in (
        *(Teacher(policy, PENDULUM) for policy in (path, tmp_path, str(path.with_suffix("")))),
        Teacher(
            tmp_path / "best_model.zip", PENDULUM, tmp_path / "Pendulum-v1" / "vecnormalize.pkl"
        ),
    ):
        assert np.allclose(teacher(ObservationBatch(X)), expected)


def test_pickles_are_not_run(zoo_run, tmp_path):
    marker, normalizer = tmp_path / "marker", tmp_path / "other.pkl"
    normalizer.write_bytes(dump_pickle(Global("os", "mkdir")(str(marker))))
    with pytest.raises(rulepress.InputError, match="not a saved VecNormalize"):
        Teacher(zoo_run[0], PENDULUM, normalizer)
    assert not marker.exists()


def test_invalid_files_name_the_cause(zoo_run, tmp_path):
    path, weights = zoo_run[0], create_weights(ACTOR_LAYERS, (3, 4, 1))
    (tmp_path / "cut.zip").write_bytes(path.read_bytes()[:900])
    (tmp_path / "actor.pt").touch()
    recurrent = "sb3_contrib.common.recurrent.policies.RecurrentActorCriticPolicy"
    write_model(tmp_path / "lstm.zip", recurrent, PENDULUM.prototype, weights)
    scaled = open_environment(
        gymnasium.wrappers.RescaleAction(
            gymnasium.make("Pendulum-v1"), np.float32(-1), np.float32(1)
        )
    )
    other = write_normalizer(tmp_path / "other.pkl", np.ones(5), np.ones(5))
    for arguments, message in [
        ((tmp_path / "cut.zip", PENDULUM), "truncated or damaged"),
        ((tmp_path / "actor.pt", PENDULUM), "a PyTorch file is not supported.*agent.py:act"),
        ((tmp_path / "lstm.zip", PENDULUM), "Recurrent.*model.predict"),
        ((path, MOUNTAIN_CAR), r"observation space is Box\(shape \(3,\)\).*Box\(shape \(2,\)\)"),
        ((path, scaled), r"action space is .* to \[2.0\].* to \[1.0\]"),
        ((path, PENDULUM, other), "of 5 numbers, but the model takes 3"),
    ]:
        with pytest.raises(rulepress.InputError, match=message):
            Teacher(*arguments)


@pytest.mark.parametrize("shape", [["batch", 3], [1, 3], [3]])
def test_onnx_file(tmp_path, shape):
    onnx = pytest.importorskip("onnx")
    helper, weights = onnx.helper, np.float32([[1], [-2], [0.5]])
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        "policy",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [*shape[:-1], 1])],
        [onnx.numpy_helper.from_array(weights, "w")],
    )
    onnx.save(helper.make_model(graph), path := tmp_path / "policy.onnx")
    actions = Teacher(path, PENDULUM)(ObservationBatch(X))
    assert np.allclose(actions, (X @ weights).clip(-2, 2), atol=1e-5)
    with pytest.raises(rulepress.InputError, match=r"of 3 numbers, but those of .* have 2"):
        Teacher(path, MOUNTAIN_CAR)
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(rulepress.InputError, match="truncated or invalid"):
        Teacher(path, PENDULUM)


def test_image_model_fits_an_environment_with_its_channels_last(tmp_path):
    env = gymnasium.make("MountainCar-v0").unwrapped
    env.observation_space = spaces.Box(0, 255, (3, 8, 8), np.uint8)
    write_model(path := tmp_path / "model.zip", "sb3_contrib.qrdqn.policies.CnnPolicy", env, {})
    env.observation_space = spaces.Box(0, 255, (8, 8, 3), np.uint8)
    with pytest.raises(rulepress.InputError, match=r"the policy class .* is not supported"):
        Teacher(path, open_environment(env))


def test_retired_mujoco_id_resolves_to_its_successor():
    assert (find_spec("Hopper-v3").id, find_spec("Hopper-v4").id) == ("Hopper-v5", "Hopper-v4")


@pytest.mark.parametrize(
    ("algorithm", "env_id", "expected"),
    [("ppo", "Acrobot-v1", -72.9), ("ppo", "MountainCar-v0", -111.1),
     ("ppo", "Pendulum-v1", -165.8), ("sac", "MountainCarContinuous-v0", 94.8)],
)  # fmt: skip
def test_zoo_model_has_its_known_return(shared, algorithm, env_id, expected):
    """Without the Hardtanh that the library applies to its mean, the SAC model returns 94.7."""
    env = open_environment(env_id)
    teacher = Teacher(shared / "teachers" / algorithm / f"{env_id}_1", env)
    assert ReturnEvaluator(env, 100).evaluate(teacher).value == pytest.approx(expected, abs=0.06)


def test_zoo_model_without_its_normalizer_is_reported(shared, cli, tmp_path):
    path = shutil.copy(shared / "teachers/ppo/MountainCar-v0_1/MountainCar-v0.zip", tmp_path)
    arguments = ["--policy", path, "--env", "MountainCar-v0", "--effort", 0.01, "--episodes", 10]
    result = cli("distill", *arguments, "--json")
    metrics, message = json.loads(result.out), " ".join(result.err.split())
    assert (result.code, metrics["teacher_return"], metrics["matches"]) == (1, -200, False)
    assert "no better than random play" in message
    assert "its vecnormalize.pkl is not beside it" in message
