// The policy map: the slice through the selected state, along two features.

const mapElement = document.getElementById("map");
const view = { output: 0, axes: data.policy_map.axes, includesAllSlices: hasSparseStates() };
const ARROW_STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

// The selected value replaces its nearest tick, so that the cells stay the same.
function getTicks(feature) {
  const { ticks } = features[feature], value = view.state[feature], index = findNearestTick(ticks, value);
  return index < 0 ? [...ticks, value] : ticks.with(index, value);
}

function formatTicks(feature) {
  const ticks = getTicks(feature), labels = ticks.map((tick) => String(roundValue(tick, features[feature].digits)));
  return new Set(labels).size === labels.length ? labels : ticks.map(String);
}

function redrawAfterChange(control) {
  const listControls = () => [...document.querySelectorAll("#controls select, #controls input")];
  const index = listControls().indexOf(control);
  showState(view.state);
  listControls()[index]?.focus();
}

function createSelect(label, optionNames, selectedIndex, onSelect) {
  const select = createElement("select", {}, ...optionNames.map((name) => createElement("option", { textContent: name })));
  select.selectedIndex = selectedIndex;
  select.onchange = () => {
    onSelect(select.selectedIndex);
    redrawAfterChange(select);
  };
  return createElement("label", {}, label, select);
}

function drawControls() {
  const names = features.map(({ name }) => name), [x, y] = view.axes;
  const fixedControls = [...features.keys()].filter((feature) => !view.axes.includes(feature)).map((feature) => {
    const ticks = getTicks(feature);
    return createSelect(names[feature], formatTicks(feature), ticks.indexOf(view.state[feature]), (index) => {
      view.state = view.state.with(feature, ticks[index]);
    });
  });
  const checkbox = createElement("input", { type: "checkbox", checked: view.includesAllSlices });
  checkbox.onchange = () => {
    view.includesAllSlices = checkbox.checked;
    redrawAfterChange(checkbox);
  };
  document.getElementById("controls").replaceChildren(
    createSelect("x axis", names, x, (feature) => { view.axes = [feature, feature === y ? x : y]; }),
    createSelect("y axis", names, y, (feature) => { view.axes = [feature === x ? y : x, feature]; }),
    data.policy_map.outputs.length ? createSelect("darker for higher", data.policy_map.outputs, view.output, (index) => { view.output = index; }) : "",
    states.size && fixedControls.length ? createElement("label", {}, checkbox, "mark all slices") : "",
    createElement("hr"), ...fixedControls);
}

// Returns cells by [y tick][x tick]. Each has its state's decision, and the embedded rows in its bin.
function createCells() {
  const [x, y] = view.axes, xTicks = getTicks(x), yTicks = x === y ? [null] : getTicks(y);
  const grid = yTicks.map((yValue) => xTicks.map((xValue) => {
    const state = view.state.with(y, yValue).with(x, xValue);
    const decision = rulepress.decide(state);
    decision.value ??= decision.outputs?.[view.output]; // the value that colours the cell
    return { state, decision, rows: [], wrongRows: [], exceptionRows: [] };
  }));
  const selectItems = (items, index) => (index === undefined ? items : index < 0 ? [] : [items[index]]);
  visitBinnedRows(view.state, view.axes, view.includesAllSlices, (row, xIndex, yIndex) => {
    for (const line of selectItems(grid, x === y ? 0 : yIndex)) {
      for (const cell of selectItems(line, xIndex)) {
        cell.rows.push(row);
        if (errorByRow.has(row)) cell.wrongRows.push(row);
        if (states.exceptionFlags[row]) cell.exceptionRows.push(row);
      }
    }
  });
  return grid;
}

function getCellFill({ actions, rules, value, error }, [low, high]) {
  const { colors, neutralColor } = data.policy_map;
  if (!actionNames.length && !error) return { backgroundColor: `hsl(212 70% ${94 - 34 * ((value - low) / (high - low) || 0)}%)` };
  if (actions.length < 2) return { backgroundColor: colors[actions[0]] ?? neutralColor };
  if (actions.length > MAX_LISTED_ACTIONS) return { backgroundColor: colors[rules[0] % colors.length] ?? neutralColor };
  const stops = actions.map((action, index, { length }) => `${colors[action]} ${100 * index / length}% ${100 * (index + 1) / length}%`);
  return { backgroundImage: `linear-gradient(90deg, ${stops})` };
}

function createCellElement(cell, valueRange, hasText) {
  const marks = {
    unvisited: states.isComplete && !cell.rows.length,
    wrong: cell.wrongRows.length,
    exception: cell.decision.exception || cell.exceptionRows.length,
  };
  const classes = Object.keys(marks).filter((name) => marks[name]), text = formatDecision(cell.decision);
  const label = `${formatState(cell.state, [...new Set(view.axes)])}: ${[text, ...classes].join("; ")}`;
  const element = createElement("button", {
    className: ["cell", ...classes].join(" "), textContent: hasText ? text : "", title: label, ariaLabel: label, tabIndex: -1,
    onclick: () => { selectCell(cell); focusSelectedCell(); },
  });
  Object.assign(element.style, getCellFill(cell.decision, valueRange));
  if (states.values && marks.wrong) { // most values differ slightly, so the mark shows the size
    const error = cell.wrongRows.reduce((maximum, row) => Math.max(maximum, errorByRow.get(row)), 0);
    element.style.setProperty("--mark-opacity", 0.15 + 0.85 * error / states.errors[0]);
  }
  return element;
}

function drawMap() {
  const [x, y] = view.axes, isDownward = typeof view.state[y] !== "number" || /row/i.test(features[y].name);
  const orient = (items) => (isDownward ? items : items.toReversed());
  const xLabels = formatTicks(x), yLabels = x === y ? [""] : orient(formatTicks(y));
  const grid = view.grid = orient(createCells()), cells = view.cells = grid.flat();
  const getLabelWidth = (labels) => 7 * Math.min(14, Math.max(...labels.map(({ length }) => length))) + 10;
  const width = Math.max(1, Math.min(84, (mapElement.clientWidth - 30 - getLabelWidth(yLabels)) / xLabels.length));
  const height = Math.min(64, 400 / yLabels.length, Math.max(width, 12));
  const values = cells.map(({ decision }) => decision.value).filter(Number.isFinite);
  const valueRange = [Math.min(...values), Math.max(...values)];
  const setArea = (element, area) => { element.style.gridArea = area; return element; };
  const createLabel = (className, textContent, area) => setArea(createElement("div", { className, textContent }), area);
  grid.forEach((line, row) => line.forEach((cell, column) => {
    const hasOtherRules = (other) => !!other && `${other.decision.rules}` !== `${cell.decision.rules}`;
    cell.position = [row, column];
    cell.element = setArea(createCellElement(cell, valueRange, width >= 40 && height >= 18), `${row + 1} / ${column + 3}`);
    cell.element.classList.toggle("border-left", hasOtherRules(line[column - 1]));
    cell.element.classList.toggle("border-top", hasOtherRules(grid[row - 1]?.[column]));
  }));
  const xInterval = Math.ceil(getLabelWidth(xLabels) / width), yInterval = Math.ceil(22 / height);
  mapElement.style.gridTemplate = `repeat(${grid.length}, ${height}px) auto auto / auto auto repeat(${xLabels.length}, minmax(0, ${width}px))`;
  mapElement.replaceChildren(
    createLabel("axis-name y", x === y ? "" : features[y].name, `1 / 1 / span ${grid.length}`),
    ...yLabels.map((label, index) => createLabel("tick y", index % yInterval ? "" : label, `${index + 1} / 2`)),
    ...cells.map(({ element }) => element),
    ...xLabels.map((label, index) => createLabel(
      `tick x ${xInterval === 1 ? "clipped" : ""}`, index % xInterval ? "" : label, `${grid.length + 1} / ${index + 3}`)),
    createLabel("axis-name", features[x].name, `${grid.length + 2} / 3 / auto / span ${xLabels.length}`));
}

function drawLegend() {
  const { colors, neutralColor } = data.policy_map;
  const createEntry = (text, color, className = "") => {
    const swatch = createElement("i", { className });
    swatch.style.backgroundColor = color;
    return createElement("li", {}, swatch, text);
  };
  const shownActions = [...new Set(view.cells.flatMap(({ decision: { actions } }) => (actions.length > MAX_LISTED_ACTIONS ? [] : actions)))].sort((a, b) => a - b);
  const hasUndecided = actionNames.length && view.cells.some(({ decision }) => !decision.actions.length);
  const marks = [["no visited state", "#9aa4b0", "unvisited"], ["the table disagrees", "#fff", "wrong"], ["exception", "#fff", "exception"]];
  document.getElementById("legend").replaceChildren(
    ...shownActions.map((action) => createEntry(actionNames[action], colors[action])),
    view.cells.some(({ decision }) => decision.actions.length > MAX_LISTED_ACTIONS) ? createElement("li", {}, "a large set has its rule's colour") : "",
    hasUndecided ? createEntry("no action", neutralColor) : "",
    ...marks.filter(([, , className]) => mapElement.querySelector(`.${className}`)).map((mark) => createEntry(...mark)));
}

function selectCell(cell, selection = {}) {
  for (const { element } of view.cells) {
    element.classList.toggle("selected", element === cell.element);
    element.classList.remove("faded");
    element.tabIndex = element === cell.element ? 0 : -1;
  }
  Object.assign(view, { state: cell.state, selectedCell: cell, selection });
  highlightRules(cell.decision, selection.rule);
  drawDetail(cell, selection);
}

// From now on the detail panel sticks to the bottom of the window, so scroll the cell above it.
function focusSelectedCell() {
  const { element } = view.selectedCell, detail = document.getElementById("detail");
  detail.classList.add("sticky");
  element.style.scrollMargin = `24px 0 ${detail.offsetHeight + 24}px`;
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "nearest" });
}

function showState(state, selection) {
  view.state = state;
  drawControls();
  drawMap();
  drawLegend();
  view.width = innerWidth;
  selectCell(view.cells.find((cell) => view.axes.every((feature) => cell.state[feature] === state[feature])), selection);
}

mapElement.onkeydown = (event) => {
  const step = ARROW_STEPS[event.key], [row, column] = view.selectedCell.position;
  if (!step || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  selectCell(view.grid[row + step[0]]?.[column + step[1]] ?? view.selectedCell);
  focusSelectedCell();
};
addEventListener("resize", () => innerWidth === view.width || showState(view.state, view.selection));
