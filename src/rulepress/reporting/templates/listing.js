// The list of rules: examples, highlighting, and fading the map on hover.

const ruleList = document.getElementById("rules"), ruleElements = [...ruleList.children];
const exceptionElement = document.getElementById("exceptions");

function highlightRules({ rules, exception }, exampleRule) {
  for (const element of ruleList.querySelectorAll(".deciding")) element.classList.remove("deciding");
  for (const index of rules) ruleElements[index].classList.add("deciding");
  exceptionElement?.classList.toggle("deciding", exception);
  const element = ruleElements[exampleRule ?? rules[0]];
  if (!element) return;
  const offset = element.offsetTop - ruleList.scrollTop;
  if (offset < 0 || offset + element.offsetHeight > ruleList.clientHeight) ruleList.scrollTop = element.offsetTop - ruleList.clientHeight / 3;
}

function fadeCells(isVisible = () => true) {
  for (const cell of view.cells) cell.element.classList.toggle("faded", !isVisible(cell));
}

function initializeEntry(element, examples, rule, coversCell) {
  const selectionByText = new Map(examples.map(({ state, action }) => {
    const role = action === null ? "" : `${actionNames[action]} in `;
    return [role + formatState(state, data.listing.exampleFeatures), { state, rule, action }];
  }));
  element.querySelector(".examples").append(...[...selectionByText].map((entry) => createStateButton(...entry)));
  // Only a moving mouse fades the map: a touch or a scroll also enters an element, but may never leave it.
  element.onpointermove = (event) => {
    if (event.pointerType === "mouse" && (event.movementX || event.movementY) && !event.target.closest(".state")) fadeCells(coversCell);
  };
  element.onpointerleave = () => fadeCells();
}

ruleElements.forEach((element, index) => {
  initializeEntry(element, data.listing.examples[index], index, ({ decision }) => decision.rules.includes(index));
});
if (exceptionElement) {
  initializeEntry(exceptionElement, data.listing.exceptionExamples, undefined, ({ element }) => element.classList.contains("exception"));
}
