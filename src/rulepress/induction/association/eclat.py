"""The Eclat kernel: a depth-first search of conjunctions that counts support in bitsets.

Columns are the conditions, then the heads. A *frame* holds each column as a bitset over some rows.
A node's rows are a mask over its frame; when that mask is sparse, the node gets a frame of only its
own rows, transposed from the row-wise matrix. So the cost of a deep node is proportional to its
support, not to the table.
"""

from typing import NamedTuple

from rulepress._utils.bitsets import (
    clear_lowest_bit,
    find_lowest_bit,
    make_bit_mask,
    popcount,
    transpose_block,
)
from rulepress._utils.jit import compile_kernel, compile_subroutine, int64
from rulepress._utils.types import Array

RULE_COUNT, WORK, STOP = range(3)  # indices into `MiningTask.counters`
START, WORDS, ROWS, COUNT, NEXT = range(5)  # fields of `Stack.nodes`


class MiningTask(NamedTuple):
    by_row: Array  # [row]: bitset over columns
    root: Array  # the frame of all rows, flat
    subjects: Array  # [condition]
    bound_kinds: Array
    head_counts: Array
    size: int
    min_count: int
    confidence: float
    interest: float
    max_work: int
    counters: Array  # [worker]; each worker reads all rows to enforce the shared limits


class SearchStack(NamedTuple):
    nodes: Array  # [depth]: its frame's start, words and first row id; its children, and the next
    children: Array  # [depth, child]: condition, support
    heads: Array  # [depth, child]: bitset of the heads that are still frequent with it
    masks: Array  # [depth]
    masked: Array  # [head]: its column under the mask
    path: Array
    frames: Array
    row_ids: Array
    block: Array
    needed_columns: Array  # bitset over columns


class RuleBuffer(NamedTuple):
    bodies: Array  # [rule]: conditions, padded with -1
    counts: Array  # [rule]: head, rows with body and head, rows with body


@compile_subroutine
def _count_intersection(first: Array, second: Array) -> int:
    count = 0
    for word in range(len(first)):
        count += popcount(first[word] & second[word])
    return count


@compile_subroutine
def _expand_node(
    task: MiningTask, stack: SearchStack, output: RuleBuffer, counters: Array, depth: int
) -> None:
    """Count the support of a node's children, keep the frequent ones, and output their rules."""
    words, conditions, kept = stack.nodes[depth, WORDS], len(task.subjects), 0
    mask, children, heads = stack.masks[depth, :words], stack.children[depth], stack.heads[depth]
    start, pass_count = stack.nodes[depth, START], 0
    frame = task.root if start < 0 else stack.frames[start:]
    for group in range(heads.shape[1]):
        head_bits = 0
        for child in range(stack.nodes[depth, COUNT]):
            head_bits |= heads[child, group]
        while head_bits:
            head = group * 64 + find_lowest_bit(head_bits)
            head_bits = clear_lowest_bit(head_bits)
            column, masked = frame[(conditions + head) * words :], stack.masked[head]
            for word in range(words):
                masked[word] = column[word] & mask[word]
            pass_count += 1
    for child in range(stack.nodes[depth, COUNT]):
        condition = children[child, 0]
        column = frame[condition * words : (condition + 1) * words]
        support, any_head = _count_intersection(column, mask), 0
        pass_count += 1
        for group in range(heads.shape[1] if support >= task.min_count else 0):
            head_bits, frequent = heads[child, group], 0
            while head_bits:
                head = group * 64 + find_lowest_bit(head_bits)
                head_bits = clear_lowest_bit(head_bits)
                joint_count = _count_intersection(column, stack.masked[head, :words])
                pass_count += 1
                if joint_count < task.min_count:
                    continue
                frequent |= make_bit_mask(head)
                excess = joint_count * task.size - support * task.head_counts[head]
                if (
                    joint_count / support < task.confidence
                    or excess / (task.size * task.size) < task.interest
                ):
                    continue
                index = counters[RULE_COUNT]
                counters[RULE_COUNT] += 1
                if index < len(output.counts):
                    for position in range(output.bodies.shape[1]):
                        output.bodies[index, position] = (
                            stack.path[position] if position < depth else -1
                        )
                    output.bodies[index, depth] = condition
                    output.counts[index, 0], output.counts[index, 1], output.counts[index, 2] = (
                        head,
                        joint_count,
                        support,
                    )
            heads[kept, group] = frequent
            any_head |= frequent
        if any_head:
            children[kept, 0], children[kept, 1] = condition, support
            kept += 1
    stack.nodes[depth, COUNT], stack.nodes[depth, NEXT] = kept, 0
    counters[WORK] += pass_count * (words + 64)


@compile_subroutine
def _compact_frame(task: MiningTask, stack: SearchStack, depth: int, rows: int) -> None:
    """Give a node a frame of its own rows, with the columns in `needed_columns`."""
    node, mask, block = stack.nodes[depth], stack.masks[depth], stack.block
    columns, words = 64 * len(stack.needed_columns), (rows + 63) >> 6
    start, first = 0, 0
    if node[START] >= 0:
        start, first = node[START] + columns * node[WORDS], node[ROWS] + 64 * node[WORDS]
    index = first
    for word in range(node[WORDS]):
        members = mask[word]
        while members:
            row = word * 64 + find_lowest_bit(members)
            members = clear_lowest_bit(members)
            stack.row_ids[index] = row if node[START] < 0 else stack.row_ids[node[ROWS] + row]
            index += 1
    for word in range(words):
        count = min(64, rows - 64 * word)
        mask[word] = -1 if count == 64 else make_bit_mask(count) - 1
        for group in range(len(stack.needed_columns)):
            needed_columns = stack.needed_columns[group]
            if not needed_columns:
                continue
            for i in range(count):
                block[i] = task.by_row[stack.row_ids[first + 64 * word + i], group]
            transpose_block(block)
            while needed_columns:
                column = find_lowest_bit(needed_columns)
                needed_columns = clear_lowest_bit(needed_columns)
                stack.frames[start + (64 * group + column) * words + word] = block[column]
    node[START], node[WORDS], node[ROWS] = start, words, first


@compile_subroutine
def _push_child(
    task: MiningTask, stack: SearchStack, counters: Array, depth: int, child: int
) -> None:
    """Initialize the node of a child, whose candidates are its later siblings."""
    node, child_node, conditions = stack.nodes[depth], stack.nodes[depth + 1], len(task.subjects)
    condition, rows = stack.children[depth, child, 0], stack.children[depth, child, 1]
    stack.path[depth] = condition
    for group in range(len(stack.needed_columns)):
        stack.needed_columns[group] = 0
    count = pass_count = 0
    for sibling in range(child + 1, node[COUNT]):
        other, shared = stack.children[depth, sibling, 0], 0
        if (
            task.subjects[other] == task.subjects[condition]
            and task.bound_kinds[other] + task.bound_kinds[condition] != 3
        ):
            continue
        for group in range(stack.heads.shape[2]):
            head_bits = stack.heads[depth, child, group] & stack.heads[depth, sibling, group]
            stack.heads[depth + 1, count, group] = head_bits
            shared += popcount(head_bits)
        if shared:
            stack.children[depth + 1, count, 0] = other
            stack.needed_columns[other >> 6] |= make_bit_mask(other)
            count, pass_count = count + 1, pass_count + 1 + shared
    child_node[START], child_node[WORDS], child_node[ROWS], child_node[COUNT] = (
        node[START],
        node[WORDS],
        node[ROWS],
        count,
    )
    counters[WORK] += 16 * (node[COUNT] - child)
    if count == 0:
        return
    frame = task.root if node[START] < 0 else stack.frames[node[START] :]
    column, mask, child_mask = (
        frame[condition * node[WORDS] :],
        stack.masks[depth],
        stack.masks[depth + 1],
    )
    for word in range(node[WORDS]):
        child_mask[word] = mask[word] & column[word]
    groups = 0
    for head in range(len(task.head_counts)):
        if (stack.heads[depth, child, head >> 6] >> (head & 63)) & 1:
            stack.needed_columns[(conditions + head) >> 6] |= make_bit_mask(conditions + head)
    for group in range(len(stack.needed_columns)):
        groups += stack.needed_columns[group] != 0
    # Compare the counting that a smaller frame saves in this subtree with its cost.
    levels = len(stack.path) - depth - 2
    nodes = 1 + (count * min(levels, 3) // 4 if rows >= 2 * task.min_count else 0)
    saved, cost = nodes * pass_count * (node[WORDS] - (rows >> 6) - 8), rows * (16 + 24 * groups)
    if saved > cost and rows <= 32 * node[WORDS]:
        _compact_frame(task, stack, depth + 1, rows)
        counters[WORK] += cost


@compile_kernel
def search_branches(
    task: MiningTask, stack: SearchStack, output: RuleBuffer, worker: int, branch: int, stop: int
) -> None:
    """Expand the root if `branch` is -1; otherwise search under its children `branch:stop`."""
    counters, depth, step_count = task.counters[worker], int64(0), 0
    if branch < 0:
        _expand_node(task, stack, output, counters, depth)
        return
    stack.nodes[0, NEXT] = branch
    while depth > 0 or stack.nodes[0, NEXT] < stop:
        child = stack.nodes[depth, NEXT]
        if child >= stack.nodes[depth, COUNT] or depth + 1 >= len(stack.path):
            if depth == 0:
                return
            depth -= 1
            continue
        stack.nodes[depth, NEXT] += 1
        _push_child(task, stack, counters, depth, child)
        if stack.nodes[depth + 1, COUNT]:
            depth += 1
            _expand_node(task, stack, output, counters, depth)
        step_count += 1
        if step_count % 64 == 0:  # reading the other workers' counters is slow
            rules = work = 0
            for other in range(len(task.counters)):
                rules, work = (
                    rules + task.counters[other, RULE_COUNT],
                    work + task.counters[other, WORK],
                )
            if counters[STOP] or work > task.max_work or rules > len(output.counts):
                return
