// The panel that explains the selected cell.

const MAX_DETAIL_RULES = 6, MAX_DETAIL_STATES = 3;

function describeDecider({ rules, exception, error }) {
  if (error) return `A rule ${error} here`;
  if (exception) return "An exception decides";
  const numbers = rules.map((index) => index + 1).join(", "), verb = data.policy_map.select === "preference" ? "fire" : "decide";
  return rules.length > 1 ? `Rules ${numbers} ${verb}` : rules.length ? `Rule ${numbers} ${verb}s` : "No rule applies";
}

function describeRow(row) {
  if (row === undefined) return states.isComplete ? "The table has not visited this state." : "";
  const error = errorByRow.get(row), errorText = error ? ` The ${data.disagreements.errorName} is ${error}.` : "";
  return `The table ${states.values ? "has" : "accepts"} ${formatExpected(row)}.${errorText}`;
}

// Summarizes the states that are binned into the cell, and links to the marked ones.
function createBinSummary({ state, rows, wrongRows, exceptionRows }) {
  const counts = [
    states.isComplete && formatCount(rows.length, "table state"),
    wrongRows.length && formatCount(wrongRows.length, "disagreement"),
    exceptionRows.length && formatCount(exceptionRows.length, "exception"),
  ];
  const largestFirst = wrongRows.toSorted((a, b) => (errorByRow.get(b) ?? Number.MAX_VALUE) - (errorByRow.get(a) ?? Number.MAX_VALUE));
  const linkedRows = [largestFirst, exceptionRows, rows].find(({ length }) => length).slice(0, MAX_DETAIL_STATES);
  const buttons = linkedRows.map((row) => {
    const rowState = getRowState(row, state);
    return createStateButton(formatState(rowState, data.listing.exampleFeatures), { state: rowState, row });
  });
  return [
    createElement("p", { id: "bin", className: "muted", textContent: `In this cell: ${counts.filter(Boolean).join(", ")}.` }),
    createElement("div", { className: "examples" }, ...buttons),
  ];
}

function drawDetail(cell, { rule, action, row = findRow(cell.state, cell.wrongRows) ?? findRow(cell.state, cell.rows) }) {
  const { decision } = cell, createParagraph = (className, textContent) => createElement("p", { className, textContent });
  const cloneRule = (index) => ruleElements[index].querySelector("code").cloneNode(true);
  const parts = [
    createElement("p", { id: "outcome" }, `${describeDecider(decision)}: `, createElement("b", { textContent: formatDecision(decision) })),
    createElement("p", { id: "selected-state", className: "muted", textContent: formatState(cell.state) }),
    ...decision.rules.slice(0, MAX_DETAIL_RULES).map(cloneRule),
  ];
  if (action != null && !decision.actions.includes(action)) {
    parts.push(createElement("p", { id: "role", textContent: `Rule ${rule + 1} values ${actionNames[action]}, which is not selected:` }), cloneRule(rule));
  }
  if (actionNames.length && decision.values.length) {
    parts.push(createParagraph("muted", `Values: ${decision.values.map((value, index) => `${actionNames[index]} ${roundValue(value, 6)}`).join(", ")}.`));
  }
  if (hasTable) parts.push(createParagraph(errorByRow.has(row) ? "disagreement" : "muted", describeRow(row)));
  if (cell.rows.length > (row === undefined ? 0 : 1)) parts.push(...createBinSummary(cell));
  document.getElementById("detail").replaceChildren(...parts);
}
