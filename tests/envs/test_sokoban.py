"""Level files, the environment, and the compiled kernels against reference implementations."""

import random
import re
from itertools import permutations

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from sokoban_reference import DIRECTIONS, compute_reference_step, offset_cell

import rulepress
from rulepress import soar
from rulepress.envs.factory import open_environment
from rulepress.envs.sokoban.board import apply_position
from rulepress.envs.sokoban.env import SokobanEnv
from rulepress.envs.sokoban.levels import Level, parse_levels
from rulepress.rules.knowledge import format_entries, read_knowledge

SMALL = "######\n#@$ .#\n# *  #\n######"


def compute_distances(floor, starts):
    distances, pending = dict.fromkeys(starts, 0), list(starts)
    for cell in pending:
        for neighbor in (offset_cell(cell, step) for step in DIRECTIONS):
            if neighbor in floor and neighbor not in distances:
                distances[neighbor] = distances[cell] + 1
                pending.append(neighbor)
    return distances


def compute_reference_features(level, player, boxes):
    """Return the move features by name."""
    floor, free = level.floor, level.goals - boxes
    walk, to_goal, pushes = (
        compute_distances(floor - boxes, [player]),
        compute_distances(floor, free),
        [],
    )
    for box, step in ((box, step) for box in sorted(boxes) for step in DIRECTIONS):
        push_cell, target = offset_cell(box, step, -1), offset_cell(box, step)
        if push_cell not in walk or target not in floor - boxes:
            continue
        sides, front = [step[::-1], (-step[1], -step[0])], offset_cell(target, step)
        row = [target]
        for side in sides:
            cell = target
            while (cell := offset_cell(cell, side)) in floor:
                row.append(cell)
        cell = target
        while cell in floor - boxes - free:
            cell = offset_cell(cell, step)
        edge = front[0] in (0, level.height - 1) if step[0] else front[1] in (0, level.width - 1)
        values = {
            "walk": walk[push_cell],
            "push": push_cell == player,
            "gain": -1 if box in level.goals else to_goal[box] - to_goal[target],
            "room": target in free
            or any(
                to_goal.get(offset_cell(target, s), 999) < to_goal[target]
                and offset_cell(target, s, -1) in floor
                for s in DIRECTIONS
            ),
            "on_goal": target in level.goals,
            "off_goal": box in level.goals,
            "goal_ahead": cell in free,
            "front": 2 if front in boxes else front not in floor,
            "side_walls": sum(offset_cell(target, side) not in floor for side in sides),
            "side_boxes": sum(offset_cell(target, side) in boxes for side in sides),
            "edge": edge,
            "ledge": not edge and not any(offset_cell(cell, step) in floor for cell in row),
            "row_goals": len(free.intersection(row)),
            "block": any(
                (floor - boxes).isdisjoint([front, offset_cell(target, s), offset_cell(front, s)])
                for s in sides
            ),
        }
        reverse_distances = compute_distances(floor - boxes, [push_cell])
        starts = [
            s
            for s in DIRECTIONS
            if reverse_distances.get(offset_cell(player, s)) == walk[push_cell] - 1
        ] or [step]
        key = -values["gain"], to_goal[target], not values["room"], walk[push_cell]
        pushes.append((key, starts, values))
    target_pushes = [
        min((p for p in pushes if s in p[1]), key=lambda p: p[0], default=None) for s in DIRECTIONS
    ]
    keys = sorted({target_push[0] for target_push in target_pushes if target_push})
    actual = {
        f"stopped_{index}": compute_reference_step(level, player, boxes, s)[0] == player
        for index, s in enumerate(DIRECTIONS)
    }
    for index, target_push in enumerate(target_pushes):
        values = (
            target_push[2] | {"rank": keys.index(target_push[0]) + 1}
            if target_push
            else {"rank": 0, "push": 0}
        )
        actual |= {f"{name}_{index}": value for name, value in values.items()}
    return actual


def compute_reference_totals(level, player, boxes):
    floor, walk = level.floor, compute_distances(level.floor - boxes, [player])
    unplaced, free, free_floor = (
        boxes - level.goals,
        level.goals - boxes,
        floor - (boxes & level.goals),
    )
    to_box = compute_distances(floor, boxes)

    def count_without(cells, squares, *times):
        return sum(
            not any(
                all(offset_cell(cell, step, n) in squares for n in times) for step in DIRECTIONS
            )
            for cell in cells
        )

    return {
        "area_gain": len(walk),
        "hidden_goals": len(free - walk.keys()),
        "hidden_boxes": count_without(unplaced, walk, 1),
        "sealed_goals": count_without(free, free_floor, 1, 2),
        "stuck_boxes": count_without(unplaced, floor - boxes, 1, -1),
        "match_gain": -min(
            sum(table[box] for table, box in zip(order, boxes, strict=True))
            for order in permutations(compute_distances(floor, [goal]) for goal in level.goals)
        ),
        "cover_gain": -sum(to_box[goal] for goal in level.goals),
    }


def compute_reference_push(level, player, boxes, box, step):
    floor, target, free = level.floor, offset_cell(box, step), level.goals - boxes
    walk, to_goal = compute_distances(floor - boxes, [player]), compute_distances(floor, free)
    if offset_cell(box, step, -1) not in walk or target not in floor - boxes:
        return {"pushable": 0, "walk": 0}
    moved = boxes - {box} | {target}
    reachable = compute_distances(floor - moved, [box])
    sides = [
        s
        for s in DIRECTIONS
        if offset_cell(target, s, -1) in reachable and offset_cell(target, s) in floor - moved
    ]

    def iter_ray(cell, direction):
        while (cell := offset_cell(cell, direction)) in floor - moved:
            yield cell

    current, successor = (
        compute_reference_totals(level, player, boxes),
        compute_reference_totals(level, box, moved),
    )
    return {name: successor[name] - current[name] for name in current} | {
        "pushable": 1,
        "walk": walk[offset_cell(box, step, -1)],
        "distance": to_goal[target],
        "gain": -1 if box in level.goals else to_goal[box] - to_goal[target],
        "open_sides": len(sides),
        "follow": any(to_goal[offset_cell(target, s)] < to_goal[target] for s in sides),
        "reversible": (-step[0], -step[1]) in sides,
        "turn_ahead": any(
            offset_cell(cell, side, -1) in floor - moved
            and not level.goals.isdisjoint(iter_ray(cell, side))
            for cell in (target, *iter_ray(target, step))
            for side in (step[::-1], (-step[1], -step[0]))
        ),
    }


def generate_level(seed, boxes, side=5):
    rng = random.Random(seed)
    while True:
        cells = [
            (r, c) for r in range(1, side + 1) for c in range(1, side + 2) if rng.random() < 0.85
        ]
        floor = sorted(compute_distances(set(cells), cells[:1]))
        if len(floor) > 2 * boxes + 4:
            player, *box_cells = rng.sample(floor, boxes + 1)
            goals = frozenset(rng.sample(floor, boxes))
            if goals != set(box_cells):
                return parse_levels(
                    str(Level(frozenset(floor), goals, frozenset(box_cells), player))
                )[0]


@pytest.mark.parametrize("box_count", [1, 2, 4])
def test_box_features(box_count):
    for level in (generate_level(seed, box_count) for seed in range(40)):
        env = SokobanEnv(level)
        for box, row in zip(sorted(level.boxes), env.describe_boxes(env.position), strict=True):
            assert (row["box_y"], row["box_x"]) == box
            for index, step in enumerate(DIRECTIONS):
                expected = compute_reference_push(level, level.player, level.boxes, box, step)
                assert {name: row[f"{name}_{index}"] for name in expected} == expected


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_steps_and_features(seed, count):
    level, rng = generate_level(seed, count), random.Random(seed)
    env, player, boxes = SokobanEnv(level), level.player, level.boxes
    observation, info = env.reset()
    for _ in range(25):
        expected, features = (
            compute_reference_features(level, player, boxes),
            env.features(observation),
        )
        assert {name: features[name] for name in expected} == expected
        assert (features["y"], features["x"]) == player
        assert (features["box_y"], features["box_x"]) == min(boxes - level.goals)
        assert info["action_mask"].tolist() == [
            not features[f"stopped_{index}"] for index in range(4)
        ]
        observation, reward, solved, _, info = env.step(action := rng.randrange(4))
        player, boxes = compute_reference_step(level, player, boxes, DIRECTIONS[action])
        assert apply_position(level, observation) == Level(level.floor, level.goals, boxes, player)
        assert observation[1:].tolist() == sorted(observation[1:])
        assert (solved, reward) == ((True, 100) if boxes == level.goals else (False, -1))
        if solved:
            break


@pytest.mark.parametrize(("seed", "count"), [(seed, 1 + seed % 2) for seed in range(12)])
def test_the_learner_finds_the_exact_values(seed, count):
    level = generate_level(seed, count, side=4)
    successors, pending = {}, [(level.player, level.boxes)]
    for state in pending:
        if state not in successors:
            successors[state] = [
                compute_reference_step(level, *state, step)
                for step in DIRECTIONS
                if state[1] != level.goals
            ]
            pending += successors[state]
    distances = {state: 0 for state in successors if not successors[state]}
    while layer := [
        s for s in successors if s not in distances and any(n in distances for n in successors[s])
    ]:
        distances |= {
            state: 1 + min(distances[n] for n in successors[state] if n in distances)
            for state in layer
        }
    expected = [
        (
            *state[0],
            *(-1 - distances[n] if n in distances else -len(successors) for n in next_states),
        )
        for state, next_states in successors.items()
        if next_states
    ]
    table = soar.q_table(level, ["y", "x"], seed=seed)
    actual = [
        (*table.states.get_row(index).values(), *table.q[index]) for index in range(len(table))
    ]
    assert sorted(actual) == sorted(expected)


@pytest.mark.parametrize(
    "text",
    [
        f"; 1\n{SMALL}\n\n",
        f"\ufeffMy collection, by me\n\n# 1\n{SMALL}\nTitle: #1\n".replace("\n", "  \r\n"),
        f"# The first level\nLevel 1\n'easy'\n{SMALL}\nAuthor: me",
        "    " + SMALL.replace("\n", "\n    "),
        SMALL.replace(" ", "-"),
        SMALL.replace(" ", "_").replace("@", "p").replace("$", "b").replace("*", "B"),
        "6#|#@$-.#|#-*2-#|6#",
        "########\n#######*#\n##@$ .###\n## *  #\n  ####",
        f"{SMALL} ; the last row",
    ],
)
def test_level_file_variants(write, text):
    assert list(map(str, soar.read_levels(write(text)))) == [SMALL]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "there is no level"),
        ("x,y\n1,2", "there is no level"),
        (SMALL.replace("@", " "), "level 1 (line 1): it has 0 players"),
        (f"{SMALL}\n{SMALL}", "it has 2 players"),
        (f"{SMALL}\n\n{SMALL.replace('.', ' ')}", "level 2 (line 6): its boxes ($ or *) number 2"),
        (SMALL.replace("*  #", "*   "), "wall is open beside row"),
        (SMALL.replace("$ ", "$x"), "line 2: 'x' is not a valid square"),
        (SMALL.replace("$ ", "$\t"), "line 2: '\\t' is not a valid square"),
        ("#######\n#@$ #.#\n#######", "unsolvable: the goal in row 2, column 6"),
        ("9999999999999#", "too many columns"),
        ("###\n" * 200, "too many rows"),
    ],
)
def test_malformed_levels(write, text, message):
    with pytest.raises(rulepress.InputError, match=re.escape(message)):
        soar.read_levels(write(text))


@given(st.text("#@$.*+ \n|3;x", max_size=60))
def test_any_text_is_a_level_or_a_message(text):
    try:
        levels = parse_levels(f"#####\n#{text}#\n#####")
    except rulepress.InputError:
        return
    assert parse_levels("\n\n".join(map(str, levels))) == levels


def test_boxoban(shared):
    levels = soar.read_levels(shared / "sokoban/boxoban-100.txt")
    assert [len(level.boxes) for level in levels] == [4] * 100


def test_the_gymnasium_environment():
    assert open_environment("rulepress/Sokoban-v0").actions == ("up", "down", "left", "right")
    check_env(gymnasium.make("rulepress/Sokoban-v0", levels=SMALL).unwrapped)
    text, image = (SokobanEnv(SMALL, render_mode=mode) for mode in ("ansi", "rgb_array"))
    current = image.render()
    text.step(3), image.step(3)
    assert text.render() == "######\n# @$.#\n# *  #\n######\n"
    rows, columns, _ = np.nonzero(image.render() != current)
    assert (set(rows // 24), set(columns // 24)) == ({1}, {1, 2, 3})


def test_at_most_32_definitions_are_shipped():
    assert 0 < len(format_entries(read_knowledge(soar.KNOWLEDGE)[0])) <= 32
