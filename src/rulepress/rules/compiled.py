"""Run a DecisionProgram on very many states, in cache-sized chunks, on every core."""

from functools import cache
from typing import NamedTuple

import numpy as np

from rulepress._utils.bitsets import EQUAL, LESS_EQUAL, LESS_THAN, count_words
from rulepress._utils.parallel import get_core_count, open_thread_pool, raise_if_cancelled
from rulepress._utils.types import Array
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.nodes import Constant, Expression, Name
from rulepress.rules import kernels
from rulepress.rules.exceptions.table import ExceptionTable
from rulepress.rules.flat import Comparison, find_conjunction, flatten_branches
from rulepress.rules.program import DecisionProgram, get_input_bound
from rulepress.rules.truth import TEST

type HashIndex = tuple[Array, Array, Array, Array, Array, Array]

CHUNK_CELLS = 40_000  # float64 cells that fit in the CPU cache
MIN_CHUNK_SIZE = 2048
MIN_DERIVED_CHUNK_SIZE = 12_000  # derived terms take several NumPy calls for each chunk
MIN_CONVERTED_USES = 3  # tests on a column; with fewer, conversion to int16 does not pay
_KINDS = {"<=": LESS_EQUAL, "==": EQUAL, "<": LESS_THAN}
_NEGATIONS = {">": "<=", "!=": "==", ">=": "<"}
_GATHERED_DTYPES = (np.float64, np.float32, np.int64, np.int32)


class _Buffers(NamedTuple):
    """One thread's arrays, as the kernels name them."""

    columns: Array
    integers: Array
    is_integer: Array
    truth: Array
    scratch: Array


class CompiledProgram:
    """The columns are: zeros, the inputs, the exception variable if any, and the derived terms."""

    def __init__(self, program: DecisionProgram) -> None:
        self.program, branches = program, flatten_branches(program.branches)
        self.names = [feature.name for feature in program.inputs]
        self.names += [program.exception_name] * bool(program.exceptions)
        columns: dict[Expression | None, int] = {None: 0}
        columns |= {Name(name): index for index, name in enumerate(self.names, 1)}
        self.tests: dict[tuple[int, int, int, Constant], int] = {}
        conjunctions: dict[tuple[Comparison, ...], int] = {}
        rows: list[list[int]] = []  # the literals of each conjunction, then of each branch

        @cache
        def encode(comparison: Comparison) -> list[int]:
            """Return literals. Those of conjunctions are negative until the tests are counted."""
            if found := find_conjunction(comparison, program.symbol_table.definitions):
                members, is_negated = found
                if members not in conjunctions:
                    row = [literal for member in members for literal in encode(member)]
                    conjunctions[members] = len(rows)
                    rows.append(row)
                return [~(2 * conjunctions[members] + is_negated)]
            left, operator, right, offset = comparison
            indices = [columns.setdefault(term, len(columns)) for term in (left, right)]
            literals = [self._get_literal(indices[0], operator, indices[1], offset)]
            if operator in (">", ">="):  # a negation holds at NaN, which a derived term may be
                derived = [index for index in indices if index > len(self.names)]
                literals += [self._get_literal(index, "==", index, 0) for index in derived]
            return literals

        branch_rows = [
            [literal for comparison in branch.comparisons for literal in encode(comparison)]
            for branch in branches
        ]
        self.conjunction_count, rows = len(rows), rows + branch_rows
        literals = [n if n >= 0 else 2 * len(self.tests) + ~n for row in rows for n in row]
        stops = np.cumsum(list(map(len, rows)))
        self.derived_terms = [term for term in list(columns)[1 + len(self.names) :] if term]
        self.bounds = np.full(len(columns), np.nan)
        self.bounds[1 : 1 + len(program.inputs)] = list(map(get_input_bound, program.inputs))
        self.literals = np.array(literals, np.uint32)
        self.stops = np.array(stops, np.uint32)
        self.branch_indices = np.array([*(branch.branch_index for branch in branches), -1])
        self._exception_index: tuple[dict[str, int], HashIndex] | None = None

    def _get_literal(self, left: int, operator: str, right: int, offset: Constant) -> int:
        test = left, right, _KINDS[_NEGATIONS.get(operator, operator)], offset
        return 2 * self.tests.setdefault(test, len(self.tests)) + (operator in _NEGATIONS)

    def map_branches(self, context: EvaluationContext, labels: Array) -> Array | None:
        """As `ProgramExecutor.map_branches`, but None if an input is invalid."""
        program, texts, input_count = self.program, context.texts, len(self.program.inputs)
        tests = np.array(
            [(*t, texts[v] if isinstance(v, str) else v) for *t, v in self.tests], TEST
        )
        integer_offsets = _convert_offsets(tests)
        index = self._get_exception_index(context) if program.exceptions else None
        raw_columns = [context.get_raw_column(feature.name) for feature in program.inputs]
        feature_indices = {name: i for i, name in enumerate(context.symbol_table.features)}
        sources = np.array([feature_indices[f.name] for f in program.inputs], np.uint64)
        matrix = context.matrix
        if matrix is not None and not (
            matrix.flags.c_contiguous and matrix.dtype in _GATHERED_DTYPES
        ):
            matrix = None
        width = 1 + len(self.names) + len(self.derived_terms)
        # An odd number of words, so that the columns do not map to the same cache sets.
        min_size = MIN_DERIVED_CHUNK_SIZE if self.derived_terms else MIN_CHUNK_SIZE
        chunk_size = 64 * (count_words(max(min_size, CHUNK_CELLS // width)) | 1)
        labels = labels[self.branch_indices]
        result = np.empty(context.size, labels.dtype)

        def process_chunk(start: int, buffers: _Buffers) -> bool:
            columns, integers, is_integer, truth, scratch = buffers
            rows = slice(start, start + chunk_size)
            count, inputs = len(result[rows]), columns[1 : 1 + input_count]
            if matrix is not None:
                kernels.gather_columns(matrix[rows], sources, inputs)
            else:
                for column, cells in zip(inputs, raw_columns, strict=True):
                    column[:count] = cells[rows]
            if index is not None:
                kernels.find_exceptions(columns, *index, scratch, columns[len(self.names)])
            if self.derived_terms:
                variables = dict(zip(self.names, columns[1:], strict=False))
                chunk = EvaluationContext(
                    program.symbol_table, variables, texts, chunk_size, is_strict=False
                )
                terms = columns[1 + len(self.names) :]
                for column, term in zip(terms, self.derived_terms, strict=True):
                    column[:] = chunk.evaluate(term)
            if not kernels.convert_columns(
                columns[1:], self.bounds[1:], integers[1:], is_integer[1:]
            ):
                return False
            branches = scratch.view(np.int32)[:chunk_size]
            kernels.find_branches(
                columns,
                integers,
                is_integer,
                tests,
                integer_offsets,
                self.literals,
                self.stops,
                self.conjunction_count,
                truth,
                branches,
            )
            labels.take(branches[:count], out=result[rows], mode="clip")
            return True

        use_counts = np.bincount(np.append(tests["left"], tests["right"]), minlength=width)
        use_counts[0] = MIN_CONVERTED_USES  # the zeros need no conversion
        literal_count = 2 * (len(tests) + self.conjunction_count)
        starts = iter(range(0, context.size, chunk_size))

        def process_chunks(_: int) -> bool:
            buffers = _Buffers(
                _allocate_aligned_zeros(width * chunk_size).reshape(width, -1),
                _allocate_aligned_zeros(width * chunk_size // 4).view(np.int16).reshape(width, -1),
                use_counts >= MIN_CONVERTED_USES,
                np.empty(
                    (
                        literal_count + len(self.branch_indices).bit_length() + 2,
                        kernels.BLOCK_WORDS,
                    ),
                    np.int64,
                ),
                np.empty(chunk_size, np.uint64),
            )
            for start in starts:
                raise_if_cancelled()
                if not process_chunk(start, buffers):
                    return False
            return True

        with open_thread_pool() as run:
            return result if all(run(process_chunks, range(get_core_count()))) else None

    def _get_exception_index(self, context: EvaluationContext) -> HashIndex:
        """Return the hash index, which is valid while the codes of the texts stay the same."""
        table = self.program.exceptions
        codes = {t: context.texts[t] for c in table.columns for t in c.feature.categories}
        cached = self._exception_index
        if cached is None or cached[0] != codes:
            cached = self._exception_index = codes, _build_hash_index(table, self.names, context)
        return cached[1]


def _convert_offsets(tests: Array) -> Array:
    """Return the offsets of the equivalent `<=` and `==` tests on integers, or NO_OFFSET."""
    offsets, bound = tests["offset"], 2 * kernels.INT16_BOUND
    rounded = np.where(tests["kind"] == LESS_THAN, np.ceil(offsets) - 1, np.floor(offsets))
    # A fraction that is added to a feature is rounded, possibly to an integer.
    is_threshold = (tests["right"] == 0) & (tests["kind"] != EQUAL)
    is_equivalent = is_threshold | (np.floor(offsets) == offsets)
    return np.where(is_equivalent, rounded.clip(-bound, bound), kernels.NO_OFFSET).astype(np.int16)


def _build_hash_index(
    table: ExceptionTable, names: list[str], context: EvaluationContext
) -> HashIndex:
    """Return the arguments of `kernels.find_exceptions` that describe `table`."""
    keys = np.array([column.get_inputs(context.texts)[:, column.codes] for column in table.columns])
    is_float = np.array([column.feature.kind == "float" for column in table.columns])
    hashes = np.empty(len(table), np.uint64)
    rows = np.arange(len(keys), dtype=np.uint64)
    kernels.hash_keys(np.ascontiguousarray(keys[:, 0]), rows, is_float, hashes)
    bits = min(len(table).bit_length() + 6, max(len(table).bit_length() + 1, 17))
    buckets = (hashes >> np.uint64(64 - bits)).astype(np.int64)
    order = np.argsort(buckets)
    starts = np.searchsorted(buckets[order], np.arange((1 << bits) + 1)).astype(np.uint32)
    key_columns = np.array([1 + names.index(name) for name in table.key_names], np.uint64)
    entries = np.ascontiguousarray(keys.transpose(2, 0, 1)[order])
    shift = np.array([64 - bits], np.uint64)
    return key_columns, is_float, shift, starts, entries, table.outcome_indices[order]


def _allocate_aligned_zeros(count: int) -> Array:
    """Align to a cache line, so that no vector load spans two lines."""
    buffer = np.zeros(count + 8)
    return buffer[-buffer.ctypes.data % 64 // 8 :][:count]
