"""Sample episodes, and the page for numeric actions."""

import re

import gymnasium
import numpy as np
import pytest
from user_environments import push_with_velocity

import rulepress
from rulepress.rules.loader import parse_rules

PENDULUM = parse_rules("""rulepress 2
feature cos_theta, sin_theta, velocity: float
output torque: float from -2 to 2
if cos_theta > 0.8 then torque = -22 * sin_theta - 4.6 * velocity
else torque = velocity
""")
CAR = parse_rules("""rulepress 2
feature position, velocity: float
if velocity > 0 then right
else left
""")


def test_numeric_rules_beside_a_teacher(open_page):
    options = {"env": "Pendulum-v1", "policy": lambda _: [2.0], "episodes": 2, "sizes": "none"}
    page = open_page(rulepress.report(PENDULUM, **options))
    episode = page.locator("#episodes details").first
    names = episode.locator(".track code").all_inner_texts()
    assert names == ["cos_theta", "sin_theta", "velocity", "torque", "rule"]
    expected = rulepress.evaluate(PENDULUM, "Pendulum-v1", episodes=1).value
    assert f"return {expected:.4g} in 200 steps" in episode.locator("summary").inner_text()
    assert episode.locator("samp").all_inner_texts() == str(PENDULUM).splitlines()[-2:]
    points = episode.locator(".teacher").get_attribute("points").split()
    assert (len(points), {point.split(",")[1] for point in points}) == (200, {"5"})
    assert "torque = " in page.locator("#outcome").inner_text()


def test_discrete_runs_follow_the_episode():
    html = rulepress.report(
        CAR, env="MountainCar-v0", policy=push_with_velocity, episodes=2, sizes="none"
    )
    env, policy = gymnasium.make("MountainCar-v0"), CAR.create_policy("MountainCar-v0")
    (observation, _), step = env.reset(seed=0), 0
    while observation[1] <= 0:
        observation, step = env.step(policy(observation))[0], step + 1
    assert re.search(r"<title>rule 1, from step (\d+)", html)[1] == str(step)
    assert "teacher&#39;s action over time" in html
    with pytest.raises(rulepress.InputError, match="needs env"):
        rulepress.report(CAR, policy=push_with_velocity)


def test_numeric_rules_with_their_log(open_page):
    states = np.random.default_rng(0).uniform(-1, 1, (200, 3))
    log = dict(zip(("cos_theta", "sin_theta", "velocity"), states.T, strict=True))
    page = open_page(rulepress.report(PENDULUM, log | {"action": PENDULUM.predict(states)}))
    assert page.locator("#error").inner_text() == "0"
