// The embedded states: lookup, and binning into the map's cells.

const MIN_SLICE_DENSITY = 0.02; // states per cell
const hasTable = "errors" in states;
const featureColumns = states.columns.filter(({ feature }) => feature >= 0);
const errorByRow = new Map(states.wrongRows.map((row, rank) => [row, states.errors[rank]]));

// Features that the embedded states lack keep their value in `baseState`.
function getRowState(row, baseState) {
  const state = [...baseState];
  for (const { feature, values, codes } of featureColumns) state[feature] = values[codes[row]];
  return state;
}

function findRow(state, rows) {
  return rows.find((row) => featureColumns.every(({ feature, values, codes }) => values[codes[row]] === state[feature]));
}

function formatExpected(row) {
  return states.values ? String(roundValue(states.values[row], 6)) : states.acceptableSets[states.setIndices[row]].join(", ");
}

// Returns the index of the nearest number in ascending `ticks`, or of the equal text, or -1.
function findNearestTick(ticks, value) {
  if (typeof value !== "number") return ticks.indexOf(value);
  const index = ticks.findIndex((tick, next) => next + 1 < ticks.length && value - tick <= ticks[next + 1] - value);
  return index < 0 ? ticks.length - 1 : index;
}

// Returns each value's tick index. A text that is not a tick is last if it is `selectedValue`.
function binColumn(column, selectedValue) {
  const { ticks } = features[column.feature];
  column.bins ??= column.values.map((value) => findNearestTick(ticks, value));
  const code = typeof selectedValue === "string" && !ticks.includes(selectedValue) ? column.values.indexOf(selectedValue) : -1;
  return code < 0 ? column.bins : column.bins.with(code, ticks.length);
}

// Calls `visit(row, xIndex, yIndex)` for each state in the slice through `state`, or in every slice.
// An index is undefined if the states lack that feature.
function visitBinnedRows(state, [xFeature, yFeature], includesAllSlices, visit) {
  const columns = featureColumns.map((column) => {
    const { feature, codes } = column, { ticks } = features[feature];
    const index = findNearestTick(ticks, state[feature]);
    return { feature, codes, bins: binColumn(column, state[feature]), selectedBin: index < 0 ? ticks.length : index };
  });
  const [x, y] = [xFeature, yFeature].map((axis) => columns.find(({ feature }) => feature === axis));
  const fixed = includesAllSlices ? [] : columns.filter((column) => column !== x && column !== y);
  for (let row = 0; row < states.size; row++) {
    if (fixed.every(({ codes, bins, selectedBin }) => bins[codes[row]] === selectedBin)) {
      visit(row, x?.bins[x.codes[row]], y?.bins[y.codes[row]]);
    }
  }
}

// Sparse states leave almost every slice empty.
function hasSparseStates() {
  const cellCount = featureColumns.reduce((count, { feature }) => count * features[feature].ticks.length, 1);
  return featureColumns.length > 2 && states.size < MIN_SLICE_DENSITY * cellCount;
}
