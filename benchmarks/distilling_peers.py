"""The peers of `distill`: a tree fitted with DAgger, and a dense linear policy tuned on return."""

import numpy as np
lazy from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from rulepress.envs.policy import ObservationBatch
from rulepress.evaluation.returns import ReturnEvaluator

ROUNDS, ROLLOUTS, TEST_EPISODES = 10, 10, 20
GENERATIONS, POPULATION, ELITE = 40, 48, 10
COMPILED_STEP_BUDGET, GYMNASIUM_STEP_BUDGET = 20_000_000, 3_200_000


def run_dagger_tree(teacher, max_leaves, seed=0):
    """Return the policy of the round whose tree has the best return. Discrete states are weighted
    by the gap between the teacher's values, as in VIPER (Bastani, Pu and Solar-Lezama, 2018)."""
    env, rng = teacher.env, np.random.default_rng(seed)
    evaluator = ReturnEvaluator(env, use_compiled_dynamics=True)
    observations, best, policy = [], (-np.inf, None), teacher

    def record_and_act(batch):
        observations.append(np.array(batch.observations))
        return policy(batch)

    for _ in range(ROUNDS):
        evaluator.run_episodes(record_and_act, rng.integers(1 << 30, 1 << 31, ROLLOUTS))
        batch = ObservationBatch(rng.permutation(np.vstack(observations))[:20_000])
        if env.outputs:
            tree = DecisionTreeRegressor(max_leaf_nodes=max_leaves, random_state=seed)
            tree.fit(batch.observations, teacher(batch))
        else:
            values = teacher.compute_action_values(batch)
            tree = DecisionTreeClassifier(max_leaf_nodes=max_leaves, random_state=seed)
            tree.fit(batch.observations, values.argmax(axis=1), np.ptp(values, axis=1))

        def run_tree(batch, tree=tree):
            actions = tree.predict(np.array(batch.observations, np.float32), check_input=False)
            return actions.reshape(len(actions), -1) if env.outputs else actions

        policy = run_tree
        results = evaluator.run_episodes(policy, (1 << 31) + np.arange(TEST_EPISODES))
        best = max(best, (results.returns.mean(), policy), key=lambda pair: pair[0])
    return best[1]


class LinearPopulation:
    """`weights` are [policy, standardised feature and then the bias, output or action]."""

    def __init__(self, weights, mean, std, is_discrete):
        self.weights, self.mean, self.std, self.is_discrete = weights, mean, std, is_discrete

    def __len__(self):
        return len(self.weights)

    def select_actions(self, members, batch):
        x, weights = (np.asarray(batch.observations) - self.mean) / self.std, self.weights[members]
        scores = np.einsum("sf,sfo->so", x, weights[:, :-1]) + weights[:, -1]
        return scores.argmax(axis=1) if self.is_discrete else scores

    def __call__(self, batch):
        return self.select_actions(np.zeros(len(batch.observations), int), batch)


def tune_linear_policy(teacher, effort, seed=0):
    """Return a policy from the cross-entropy method, started at a fit to the teacher, and its symbols."""
    env, rng, observations = teacher.env, np.random.default_rng(seed), []
    evaluator = ReturnEvaluator(env, use_compiled_dynamics=True)

    def record_and_act(batch):
        observations.append(np.array(batch.observations))
        return teacher(batch)

    length = evaluator.run_episodes(record_and_act, (1 << 30) + np.arange(ROLLOUTS)).lengths.mean()
    x = np.vstack(observations)
    actions, scaling = teacher(ObservationBatch(x)), (x.mean(axis=0), x.std(axis=0) + 1e-9)
    targets = actions if env.outputs else np.eye(len(env.actions))[actions]
    mean = np.linalg.lstsq(np.c_[(x - scaling[0]) / scaling[1], np.ones(len(x))], targets)[0]
    std = np.full(mean.shape, targets.std() / np.sqrt(len(mean)))
    budget = effort * (COMPILED_STEP_BUDGET if evaluator.is_compiled else GYMNASIUM_STEP_BUDGET)
    seed_count = max(1, int(budget / length / GENERATIONS / POPULATION))
    while evaluator.step_count < budget:
        weights = rng.normal(mean, std, (POPULATION, *mean.shape))
        population = LinearPopulation(weights, *scaling, not env.outputs)
        returns = evaluator.evaluate_population(
            population, rng.integers(1 << 30, 1 << 31, seed_count)
        )
        elite = weights[np.argsort(-returns.mean(axis=1))[:ELITE]]
        mean, std = (
            elite.mean(axis=0),
            0.5 * std + 0.5 * np.sqrt(((elite - mean) ** 2).mean(axis=0)),
        )
    # A name and a coefficient for each weight, and a name and a bias for each output or action.
    return LinearPopulation(mean[None], *scaling, not env.outputs), 2 * mean.size
