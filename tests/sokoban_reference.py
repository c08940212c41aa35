"""Reference implementation of the Sokoban step, on sets of cells."""

DIRECTIONS = [(-1, 0), (1, 0), (0, -1), (0, 1)]


def offset_cell(cell, step, times=1):
    return cell[0] + times * step[0], cell[1] + times * step[1]


def compute_reference_step(level, player, boxes, step):
    next_cell, box_target = offset_cell(player, step), offset_cell(player, step, 2)
    if next_cell not in level.floor or (
        next_cell in boxes and box_target not in level.floor - boxes
    ):
        return player, boxes
    return next_cell, (boxes - {next_cell} | {box_target}) if next_cell in boxes else boxes
