"""Run an ONNX file on the `onnx` package's reference evaluator."""

import math
from pathlib import Path

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress._utils.extras import import_extra
from rulepress._utils.files import translate_file_errors
from rulepress._utils.importing import guard_user_code
from rulepress._utils.types import Array
from rulepress.distillation.teachers.sb3_files import Normalizer
from rulepress.envs.environment import Environment
from rulepress.envs.spaces import Observations, flatten_observations


class OnnxNetwork:
    """The graph's one input is the observation. Its first output is an action, or action values."""

    def __init__(self, path: Path, env: Environment, normalizer: Normalizer | None) -> None:
        onnx = import_extra("onnx", "onnx", "an ONNX model")
        reference = import_extra("onnx.reference", "onnx", "an ONNX model")
        self.space, self.normalizer = env.prototype.observation_space, normalizer
        with translate_file_errors(path):
            limits.require_at_most(path.stat().st_size, limits.MAX_DOCUMENT_BYTES, "bytes")
            try:
                model = onnx.load(path)
                onnx.checker.check_model(model)
                self.evaluator = reference.ReferenceEvaluator(model)
            except Exception as error:  # protobuf and onnx share no base class for their errors
                reason = str(error).partition("\n")[0]
                raise InputError(f"this ONNX file is truncated or invalid ({reason})") from None
            constants = {tensor.name for tensor in model.graph.initializer}
            inputs = [value for value in model.graph.input if value.name not in constants]
            if len(inputs) != 1:
                raise InputError(
                    f"the graph has {len(inputs)} inputs, not one observation; give a callable that "
                    "runs it, such as lambda observation: session.run(None, inputs)[0]"
                )
            self.input_name, tensor_type = inputs[0].name, inputs[0].type.tensor_type
            self.dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor_type.elem_type)
            self.shape = [dimension.dim_value or -1 for dimension in tensor_type.shape.dim]
            size = math.prod(length for length in self.shape if length > 0)
            if size != len(env.raw_axes):
                raise InputError(
                    f"the model takes observations of {size} numbers, "
                    f"but those of {env.name} have {len(env.raw_axes)}"
                )
            if normalizer and any(len(mean) != size for mean, _ in normalizer.statistics.values()):
                raise InputError(f"the normaliser is not for observations of {size} numbers")

    def __call__(self, observations: Observations) -> Array:
        rows = flatten_observations(self.space, observations)
        rows = (self.normalizer.normalize("", rows) if self.normalizer else rows).astype(self.dtype)
        batches = [rows] if self.shape[:1] == [-1] else rows
        with guard_user_code("the ONNX model"):
            outputs = [
                self.evaluator.run(None, {self.input_name: batch.reshape(self.shape)})[0]
                for batch in batches
            ]
            return np.reshape(outputs, (len(rows), -1))
