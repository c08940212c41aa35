"""One log, saved in many ways, gives the values of its MDP."""

import io
import json
import pickle
from collections import deque, namedtuple

import numpy as np
import pandas as pd
import pytest
from helpers import get_best_actions

import rulepress
from rulepress.data.columns import RawTable
from rulepress.io.formats.base import RawTableStream
from rulepress.io.layouts.buffers import convert_buffer

TOLLS = np.array([[1, 5, 2], [2, 7, 1], [4, 3, 0]])


def simulate_log(step_limit=None, episode_count=60):
    """Random walks on a 3 x 3 grid that end at (2, 2). Actions: 0 +x, 1 +y, 2 -x, 3 -y."""
    random, rows = np.random.default_rng(0), []
    for episode in range(episode_count):
        x, y = divmod(int(random.integers(8)), 3)
        for step in range(step_limit or 10_000):
            action = int(random.integers(4))
            dx, dy = [(1, 0), (0, 1), (-1, 0), (0, -1)][action]
            nx, ny = min(max(x + dx, 0), 2), min(max(y + dy, 0), 2)
            done = (nx, ny) == (2, 2)
            timeout = not done and step + 1 == step_limit
            rows.append((episode, step, x, y, action, -TOLLS[nx, ny], nx, ny, done, timeout))
            x, y = nx, ny
            if done:
                break
    names = "episode step x y action reward next_x next_y done truncated"
    return pd.DataFrame(rows, columns=names.split())


def compute_reference_q():
    q = np.zeros((3, 3, 4))
    for _ in range(200):
        for x, y, action in list(np.ndindex(3, 3, 4))[:-4]:
            dx, dy = [(1, 0), (0, 1), (-1, 0), (0, -1)][action]
            target = min(max(x + dx, 0), 2), min(max(y + dy, 0), 2)
            q[x, y, action] = -TOLLS[target] + 0.99 * q[target].max()
    return q.reshape(9, 4)[:8]


LOG, LIMITED, Q = simulate_log(), simulate_log(4, 300), compute_reference_q()
CORE = LOG[["x", "y", "action", "reward", "next_x", "next_y", "done"]]
IMPLIED = LOG[["episode", "step", "x", "y", "action", "reward", "done"]]
NUMBERED = pd.DataFrame(
    {"s": LOG.x * 3 + LOG.y, "a": LOG.action, "r": LOG.reward, "t": LOG.next_x * 3 + LOG.next_y}
).assign(d=LOG.done.astype(int))
OBS, NEXT_OBS = LOG[["x", "y"]].to_numpy(np.float32), LOG[["next_x", "next_y"]].to_numpy(np.float32)
BUFFER = {
    "observations": OBS,
    "actions": LOG.action.to_numpy(),
    "rewards": LOG.reward.to_numpy(float),
    "terminals": LOG.done.to_numpy(),
}


def assert_solved(table):
    np.testing.assert_allclose(table.q[table.visited], Q, atol=1e-6)


@pytest.mark.parametrize(
    "header",
    [
        "X,Y,Action,Reward,NextX,NextY,Done",
        "x,y,act,rew,x_next,y_next,terminal",
        "x,y,a,r,x',y',d",
        "x,y,a,r,nx,ny,is_done",
        "x,y,a,r,x2,y2,done",
        "x1,y1,action,reward,x2,y2,game_over",
        "obs_0,obs_1,action,reward,next_obs_0,next_obs_1,dones",
        "obs[0],obs[1],action,reward,obs_next[0],obs_next[1],terminated",
        "state.x,state.y,action,reward,new_state.x,new_state.y,isTerminal",
        "x_t,y_t,a_t,r_t,x_t+1,y_t+1,done",
        "Current Row,Current Col,Action Taken,Step Reward,New Row,New Col,Finished",
        "old_x,old_y,action,step_reward,new_x,new_y,done",
        "X_t,Y_t,A_t,R_t+1,X_t+1,Y_t+1,terminal",
        "x_k,y_k,u_k,r_k,x_k+1,y_k+1,done",
        "prev_x,prev_y,move,payoff,x,y,done",
        "from_x,from_y,chosen_action,reward,to_x,to_y,episode_end",
    ],
)
def test_column_names_in_any_style(write, header):
    assert_solved(rulepress.read(write(CORE.to_csv(index=False, header=header.split(",")))))


@pytest.mark.parametrize(
    "header", ["s,a,r,sp,d", "s,a,r,s_,done", "S,A,R,S',End", "s0,a,r,s1,done", "o,a,r,o2,d"]
)
def test_abbreviated_names(header):
    assert_solved(rulepress.read(NUMBERED.set_axis(header.split(","), axis=1)))


def append_final_states(log):
    final = log[log.done].assign(x=2, y=2, action=None, reward=None, step=lambda f: f.step + 1)
    return pd.concat([log.assign(done=False), final]).sort_values(["episode", "step"])


FRAMES = {
    "sorted columns": CORE[sorted(CORE)],
    "shuffled rows": LOG.sample(frac=1, random_state=0),
    "bookkeeping": LOG.assign(epsilon=LOG.index / 1e3, cum_reward=LOG.reward.cumsum(), seed=3),
    "unknown trailing column": CORE.assign(latency=LOG.index % 7),
    "logged estimates": LOG.assign(q_value=LOG.index / 7, td_error=0.5),
    "logged action values": LOG.assign(q_0=LOG.index / 7, q_1=LOG.index / 9),
    "costs": CORE.assign(reward=-CORE.reward).rename(columns={"reward": "step_cost"}),
    "qualified costs": CORE.assign(reward=-CORE.reward).rename(columns={"reward": "fuel_cost"}),
    "running return": LOG.assign(**{"return": LOG.groupby("episode").reward.cumsum()}),
    "episode return": IMPLIED.assign(**{"return": LOG.groupby("episode").reward.transform("sum")}),
    "successor named terminal": NUMBERED.assign(t=NUMBERED.t.where(~LOG.done, "terminal"))
    .drop(columns="d")
    .rename(columns={"t": "next_s"}),
    "not done": CORE.assign(done=1.0 - CORE.done).rename(columns={"done": "not_done"}),
    "yes and no": CORE.assign(done=CORE.done.map({True: "yes", False: "no"})),
    "chained rows, no flag": CORE.drop(columns="done"),
    "episodes, no flag": LOG.drop(columns=["done", "truncated"]),
    "blank terminal successor": CORE.mask(
        CORE.done.to_numpy()[:, None] & CORE.columns.str.startswith("next")
    ).drop(columns="done"),
    "implied": IMPLIED,
    "implied, flag only": IMPLIED.drop(columns=["episode", "step"]),
    "implied, episodes only": IMPLIED.drop(columns=["done", "step"]),
    "implied, interleaved": IMPLIED.sort_values(["step", "episode"]),
    "implied, shuffled": IMPLIED.sample(frac=1, random_state=0),
    "implied, final state rows": append_final_states(IMPLIED),
    "done includes truncated": LIMITED.assign(done=LIMITED.done | LIMITED.truncated),
    "time limit with no flag": LIMITED.assign(done=LIMITED.done | LIMITED.truncated).drop(
        columns="truncated"
    ),
    "implied, truncated": LIMITED.drop(columns=["next_x", "next_y"]),
    "implied, time limit": LIMITED.drop(columns=["next_x", "next_y", "done", "truncated"]),
}


@pytest.mark.parametrize("name", FRAMES)
def test_arrangements(write, name):
    assert_solved(rulepress.read(write(FRAMES[name].to_csv(index=False))))


def read_in_batches(frame, batch_rows):
    batches = [
        RawTable.from_frame(frame[i : i + batch_rows].reset_index(drop=True))
        for i in range(0, len(frame), batch_rows)
    ]
    return rulepress.read(RawTableStream(batches[0], lambda: iter(batches), None))


@pytest.mark.parametrize("name", ["implied", "implied, episodes only", "implied, interleaved"])
def test_implied_next_states_cross_batches(name):
    table = read_in_batches(FRAMES[name], 97)
    assert_solved(table)
    assert table.visits.sum() == len(FRAMES[name])


@pytest.mark.parametrize("is_interleaved", [False, True])
@pytest.mark.parametrize(
    "name", ["time limit with no flag", "implied, time limit", "implied, final state rows"]
)
def test_the_time_limit_does_not_depend_on_batches(name, is_interleaved):
    frame = FRAMES[name].sort_values(["step", "episode"] if is_interleaved else ["episode", "step"])
    frame = frame.reset_index(drop=True)
    unbatched, batched = rulepress.read(frame), read_in_batches(frame, 23)
    assert_solved(batched)
    assert batched.notes == unbatched.notes
    np.testing.assert_array_equal(batched.visits, unbatched.visits)


def test_a_small_batch_has_the_features_and_spellings_of_the_first():
    boards = ["XO--", "-XO-", "--XO", "O--X"] * 2 + ["XO--"]
    columns = {"board": boards, "light": ["Red"] * 8 + ["red"], "action": ["Up"] * 8 + ["up"]}
    table = read_in_batches(pd.DataFrame(columns | {"return": [1.0] * 8 + [4.0]}), 8)
    assert (table.actions, sorted(table.q.ravel())) == (("Up",), [1, 1, 1, 2])


@pytest.mark.parametrize(("name", "scale"), [("probability", 0.1), ("count", 1)])
def test_a_model_weights_its_transitions(name, scale):
    rows = [(0, "a", 1, 1, 10), (0, "a", 2, 9, 0), (0, "b", 1, 9, 4), (0, "b", 2, 1, 0)]
    frame = pd.DataFrame(rows, columns=["state", "action", "next_state", name, "reward"])
    table = rulepress.read(frame.assign(done=True, **{name: frame[name] * scale}))
    np.testing.assert_allclose(table.q, [[1, 3.6]])


def save_npz(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def stack_environments(array):
    """[step, environment, ...] for two identical environments, with unfilled rows."""
    filled = np.stack([array, array], axis=1)
    return np.concatenate([filled, np.zeros_like(filled[:50])])


EPISODES = [
    {
        "observations": np.vstack([OBS[rows.index], NEXT_OBS[rows.index[-1]]]),
        "actions": rows.action.to_numpy(),
        "rewards": rows.reward.to_numpy(),
        "terminations": rows.done.to_numpy(),
    }
    for _, rows in LOG.groupby("episode")
]
TUPLES = [((r.x, r.y), r.action, r.reward, (r.next_x, r.next_y), r.done) for r in LOG.itertuples()]
Transition = namedtuple("Transition", "state action next_state reward")
STEPS = [[TUPLES[index] for index in rows.index] for _, rows in LOG.groupby("episode")]
BUFFERS = {
    "D4RL": BUFFER | {"timeouts": np.zeros(len(LOG), bool), "infos": {"goal": OBS}},
    "one-hot actions": BUFFER | {"actions": np.eye(4)[LOG.action]},
    "dict observations": BUFFER | {"observations": {"x": OBS[:, 0], "y": OBS[:, 1]}},
    "SB3": {
        k: stack_environments(v) for k, v in (BUFFER | {"next_observations": NEXT_OBS}).items()
    },
    "episodes": EPISODES,
    "Minari": {f"episode_{index}": episode for index, episode in enumerate(EPISODES)},
    "tuples": TUPLES,
    "deque": {"memory": deque(TUPLES, 10_000), "epsilon": 0.1},
    "tuples with no flag": [step[:4] for step in TUPLES],
    "tuples with info": [(*step, {}) for step in TUPLES],
    "numbered states": list(NUMBERED[["s", "a", "t", "r"]].itertuples(index=False, name=None)),
    "named tuples": [Transition(s, a, None if done else n, r) for s, a, r, n, done in TUPLES],
    "arrays in tuples": [(np.array(s), a, r, np.array(n), float(d)) for s, a, r, n, d in TUPLES],
    "tuple of arrays": (OBS, BUFFER["actions"], BUFFER["rewards"], NEXT_OBS, BUFFER["terminals"]),
    "episodes of tuples": [[step[:3] for step in steps] for steps in STEPS],
    "episodes of records": [
        {"steps": [{"state": s, "action": a, "reward": r} for s, a, r, *_ in steps]}
        for steps in STEPS
    ],
    "suffixed names": {f"{key}_memory": array for key, array in BUFFER.items()},
    "records": [
        {"state": dict(zip("xy", s, strict=True)), "action": a, "reward": r, "done": done}
        for s, a, r, _, done in TUPLES
    ],
    "dict of columns": CORE.to_dict("list"),
}


@pytest.mark.parametrize("name", BUFFERS)
def test_replay_buffers(write, name):
    assert_solved(rulepress.read(write(pickle.dumps(BUFFERS[name]), "buffer.pkl")))


def test_json_lines_of_episodes(write):
    lines = (json.dumps({key: array.tolist() for key, array in e.items()}) for e in EPISODES)
    assert_solved(rulepress.read(write("\n".join(lines))))


def test_npz_buffer_with_settings(write):
    table = rulepress.read(write(save_npz(**BUFFER, next_obs=NEXT_OBS, gamma=0.99), "b.npz"))
    assert_solved(table)
    assert table.states.names == ["x0", "x1"]


def test_a_log_in_one_matrix_needs_its_columns_named():
    matrix = CORE.to_numpy(float)
    with pytest.raises(rulepress.InputError, match="action_column"):
        rulepress.read(matrix)
    options = {"action_column": "3", "reward_column": "4", "next_state_columns": "5,6"}
    assert_solved(rulepress.read(matrix, done_column="7", **options))


def test_options_name_every_role():
    frame = CORE.assign(noise=range(len(CORE)))
    frame.columns = ["p", "k", "wahl", "kosten", "p_neu", "k_neu", "ende", "noise"]
    options = {"action_column": "wahl", "reward_column": "kosten", "done_column": "ende"}
    options |= {"next_state_columns": "p_neu,k_neu", "ignore_columns": "noise", "minimize": True}
    assert_solved(rulepress.read(frame.assign(kosten=-frame.kosten), **options))


@pytest.mark.parametrize(
    ("frame", "option"),
    [
        (CORE[["x", "y", "action", "reward"]], "reward_column"),
        (CORE.drop(columns="done").sample(frac=1, random_state=0), "done_column"),
        (CORE.rename(columns={"reward": "gain"}).drop(columns="done"), "value_column"),
        (CORE.rename(columns={"reward": "gain"}).join(LOG.episode), "reward_column"),
        (CORE.rename(columns={"next_x": "p", "next_y": "k"}), "next_state_columns"),
        (pd.concat([LOG.step.rename("fuel"), CORE], axis=1), "state_columns"),
        (LOG.assign(reward=LOG.reward / 3).rename(columns={"action": "wahl"}), "action_column"),
        (NUMBERED.set_axis(list("01234"), axis=1), "action_column"),
        (NUMBERED.to_numpy()[:, :4], "action_column"),
        (CORE.rename(columns={"reward": "loss"}), "reward_column"),
        (pd.concat([pd.Series(LOG.index / 7, name="load"), IMPLIED], axis=1), "ignore_columns"),
    ],
)
def test_an_ambiguous_log_names_the_option(frame, option):
    with pytest.raises(rulepress.InputError, match=option):
        rulepress.read(frame)


def test_a_reward_at_a_fixed_horizon_is_kept():
    actions = np.random.default_rng(0).integers(2, size=(40, 4))
    frame = pd.DataFrame({"episode": np.arange(160) // 4, "x": 0, "action": actions.ravel()})
    table = rulepress.read(frame.assign(reward=(actions * [0, 0, 0, 1]).ravel()), discount=0)
    assert get_best_actions(table) == {(0,): {1}}


def test_variance_of_the_estimates(write):
    table = rulepress.read(write("x,action,return\n0,a,1\n0,a,3\n0,a,8\n0,b,2\n"))
    np.testing.assert_allclose(table.variance, [[np.var([1, 3, 8], ddof=1) / 3, np.nan]])
    text = "x,action,reward,next_x,done\n0,a,1,1,0\n0,a,2,1,0\n0,a,0,0,1\n1,a,10,1,1\n1,a,10,1,1\n"
    table = rulepress.read(write(text), discount=0.5)
    np.testing.assert_allclose(table.variance, [[np.var([6, 7, 0], ddof=1) / 3], [0]])


@pytest.mark.parametrize(
    "extra", [[], ["episode"], ["step"], ["next_x", "next_y"], ["episode", "step", "done"]]
)
def test_demonstrations_give_the_most_frequent_action(extra):
    frame = LOG.assign(action=np.where(LOG.index % 11 == 0, 3, LOG.x))
    table = rulepress.read(frame[["x", "y", "action", *extra]])
    assert get_best_actions(table) == {divmod(state, 3): {state // 3} for state in range(8)}
    assert table.weights.sum() == len(frame)


def test_tuples_of_features_and_values_are_not_steps():
    rows = [(x, y, x > y, x / 7, y / 9) for x, y in np.ndindex(4, 4)]
    assert convert_buffer(rows) is None
    assert convert_buffer([((x, y), x + y) for x, y in np.ndindex(4, 4)]) is None
    assert convert_buffer([(0, 1, -1.0, 1, False), (1, 0, 5.0, 0, True)]) is not None
