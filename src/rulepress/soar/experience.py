"""The result of reinforcement learning on one task, and its serialization for the store."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.data.columns import Column
from rulepress.data.features import States, encode_feature
from rulepress.io.formats.numpy_files import load_npz, open_zip_archive

# Field name to array name in the stored .npz, which is part of the store's schema.
_MASK_KEYS = {
    "legal": "legal",
    "best": "best",
    "worst": "worst",
    "is_labeled": "judged",
    "allowed": "allowed",
}
_ARRAY_KEYS = {"keys": "keys"} | _MASK_KEYS
_OPTIONAL_KEYS = ("regrets", "transitions")


@dataclass(frozen=True)
class TaskExperience:
    """Labeled states, in order of priority. The masks have shape [row, action].

    A state has one row, or one for each of its objects; those are adjacent and share its key.
    """

    features: Mapping[str, Array]
    keys: Array
    legal: Array
    best: Array  # mining labels; all False where the best action is uncertain
    worst: Array
    is_labeled: Array  # whether the `worst` label is known
    allowed: Array  # acceptable actions; an all-False row accepts any
    metadata: Mapping[str, float]  # per-task values
    regrets: Array | None = None  # [row, action], where the best action is only an estimate
    transitions: Array | None = None  # rows of state, action, successor, count and reward sum

    def __len__(self) -> int:
        return len(self.keys)

    def find_changing_features(self) -> list[str]:
        """Return the features that some recorded transition changes."""
        if self.transitions is None:
            return []
        sources, _, targets = self.transitions[self.transitions[:, 2] >= 0, :3].astype(np.intp).T
        return [n for n, cells in self.features.items() if (cells[sources] != cells[targets]).any()]

    def take_first(self, count: int) -> TaskExperience:
        return self._map_rows([self], lambda arrays: arrays[0][:count])

    @classmethod
    def concatenate(cls, parts: Sequence[TaskExperience]) -> TaskExperience:
        return cls._map_rows(parts, np.concatenate)

    @classmethod
    def _map_rows(
        cls, parts: Sequence[TaskExperience], combine: Callable[[list[Any]], Array]
    ) -> TaskExperience:
        """The result has neither metadata nor transitions."""
        regrets = [part.regrets for part in parts]
        return cls(
            features={n: combine([part.features[n] for part in parts]) for n in parts[0].features},
            metadata={},
            regrets=None if any(array is None for array in regrets) else combine(regrets),
            **{name: combine([getattr(part, name) for part in parts]) for name in _ARRAY_KEYS},
        )

    def _validate_model(self) -> None:
        if self.regrets is not None and self.regrets.shape != self.legal.shape:
            raise ValueError
        if (rows := self.transitions) is not None:
            lower, upper = [0, 0, -1, 1, -np.inf], [*self.legal.shape, len(self), np.inf, np.inf]
            if rows.ndim != 2 or not ((rows >= lower) & (rows < upper)).all():
                raise ValueError

    def __bytes__(self) -> bytes:
        arrays = {key: getattr(self, name) for name, key in _ARRAY_KEYS.items()}
        optional = {name: getattr(self, name) for name in _OPTIONAL_KEYS}
        arrays |= {name: array for name, array in optional.items() if array is not None}
        text_columns = [name for name, column in self.features.items() if column.dtype.kind == "U"]
        arrays |= {
            "names": list(self.features),
            "text_names": text_columns,
            "texts": [self.features[name] for name in text_columns],
            "numbers": [
                column for name, column in self.features.items() if name not in text_columns
            ],
            "facts": list(self.metadata),
        }
        np.savez_compressed(file := io.BytesIO(), **arrays, values=list(self.metadata.values()))
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> TaskExperience:
        try:
            with open_zip_archive(io.BytesIO(content)) as archive:  # type: ignore[arg-type]
                arrays = load_npz(archive)
            text_columns = dict(zip(arrays["text_names"].tolist(), arrays["texts"], strict=True))
            names = arrays["names"].tolist()
            numbers = zip(
                (n for n in names if n not in text_columns), arrays["numbers"], strict=True
            )
            columns = text_columns | dict(numbers)
            experience = cls(
                features={name: columns[name] for name in names},
                metadata=dict(
                    zip(arrays["facts"].tolist(), arrays["values"].tolist(), strict=True)
                ),
                **{name: arrays[key] for name, key in _ARRAY_KEYS.items()},
                **{name: arrays[name] for name in _OPTIONAL_KEYS if name in arrays},
            )
            masks = (getattr(experience, name) for name in _MASK_KEYS)
            shapes = {(mask.shape, mask.dtype.kind) for mask in masks}
            lengths = {len(column) for column in (experience.keys, *experience.features.values())}
            if shapes != {(experience.legal.shape, "b")} or lengths != {len(experience.legal)}:
                raise ValueError
            experience._validate_model()
        except KeyError, TypeError, ValueError, BadZipFile, ZlibError:
            raise InputError(
                "a row of the store's 'lessons' table is damaged; train a new store"
            ) from None
        return experience


def hash_state(content: bytes) -> int:
    """Return a 56-bit hash that identifies a state on the input link."""
    return int.from_bytes(blake2b(content, digest_size=7).digest())


def number_groups(keys: Array) -> Array:
    """Return the state number of each row."""
    return np.cumsum(np.append(False, keys[1:] != keys[:-1]))[: len(keys)]


def concatenate_states(features: Sequence[Mapping[str, Array]]) -> States:
    """Concatenate the rows of several column mappings."""
    columns = []
    for name in features[0]:
        column = Column.from_values(
            name, np.concatenate([column_set[name] for column_set in features])
        )
        columns.append(Column(name, column.cells, column.labels, categorical=bool(column.labels)))
    return States(*zip(*map(encode_feature, columns), strict=True))
