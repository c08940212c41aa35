// Element creation and number formatting.

const { features, actions: actionNames, states } = data.policy_map;
const MAX_RULES_FOR_ROUNDING = 1000; // checking a rounded state costs two decisions
const MAX_LISTED_ACTIONS = 8; // a larger set is abbreviated

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function roundValue(value, digits) {
  return typeof value === "number" && !Number.isInteger(value) ? Number(value.toPrecision(digits)) : value;
}

// Returns the state with fewer digits, unless that changes its decision.
function roundState(state) {
  const rounded = state.map((value, index) => roundValue(value, features[index].digits));
  if (rounded.every((value, index) => value === state[index])) return state;
  if (data.listing.examples.length > MAX_RULES_FOR_ROUNDING) return state;
  return JSON.stringify(rulepress.decide(rounded)) === JSON.stringify(rulepress.decide(state)) ? rounded : state;
}

function formatState(state, featureIndices = [...features.keys()]) {
  const rounded = roundState(state);
  return featureIndices.map((index) => `${features[index].name}=${rounded[index]}`).join(" ");
}

function formatActions(names) {
  return names.length > MAX_LISTED_ACTIONS ? `${names.length} actions (${names[0]}, …, ${names.at(-1)})` : names.join(", ");
}

function formatDecision(decision) {
  if (decision.error) return "undefined";
  if (decision.outputs) return decision.outputs.map((value, index) => `${data.policy_map.outputs[index]} = ${roundValue(value, 4)}`).join(", ");
  if (!actionNames.length) return String(roundValue(decision.value, 6));
  return formatActions(decision.actions.map((action) => actionNames[action])) || "undecided";
}

function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

// `selection` has the `state`, and optionally its `row`, or a `rule` and the `action` that it values.
function createStateButton(text, { state, ...selection }) {
  const onclick = () => {
    showState(state, selection);
    document.getElementById("policy").scrollIntoView({ block: "nearest" });
    focusSelectedCell();
  };
  return createElement("button", { className: "state", textContent: text, title: text, onclick });
}
