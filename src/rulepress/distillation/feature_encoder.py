"""Convert observations to the inputs of linear forms."""

from rulepress._utils.types import Array
from rulepress.data.features import Feature, encode_feature
from rulepress.envs.environment import Environment
from rulepress.envs.spaces import Observations, flatten_observations
from rulepress.induction.linear.basis import encode_inputs, list_inputs


class FeatureEncoder:
    """A number is one input. A category is one-hot encoded."""

    def __init__(self, env: Environment, observations: Observations) -> None:
        integer_names = {axis.name for axis in env.axes if axis.is_integer}
        features = (encode_feature(column)[0] for column in env.get_feature_columns(observations))
        self.features = tuple(
            Feature(f.name, "float") if f.kind == "int" and f.name not in integer_names else f
            for f in features
        )
        self.env, self.inputs = env, list_inputs(self.features)
        self.space = None if env.decoder or env.state_count else env.prototype.observation_space

    def __call__(self, observations: Observations) -> Array:
        if self.space is not None:
            return flatten_observations(self.space, observations)
        return encode_inputs(self.features, self.env.get_feature_columns(observations))
