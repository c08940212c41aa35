// The table of disagreements, one page at a time.

const PAGE_SIZE = 100;

function createDisagreementRow(row) {
  const state = getRowState(row, data.listing.initialState), rounded = roundState(state);
  const texts = states.columns.map(({ feature, values, codes, digits }) => (feature < 0 ? roundValue(values[codes[row]], digits) : rounded[feature]));
  const error = data.disagreements.errorName ? [errorByRow.get(row) ?? "no value"] : [];
  const cells = [createStateButton("show", { state, row }), formatDecision(rulepress.decide(state)), formatExpected(row), ...error, ...texts];
  return createElement("tr", {}, ...cells.map((content) => createElement("td", {}, content)));
}

function initializeDisagreements() {
  const table = document.querySelector("#disagreements table"), { errorName } = data.disagreements;
  const [previous, input, next] = ["previous-page", "page-number", "next-page"].map((id) => document.getElementById(id));
  const pageCount = Math.ceil(states.wrongRows.length / PAGE_SIZE);
  const showPage = (requested) => {
    const page = input.value = Math.min(Math.max(Math.round(requested) || 1, 1), pageCount);
    [previous.disabled, next.disabled] = [page === 1, page === pageCount];
    table.tBodies[0].replaceChildren(...states.wrongRows.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE).map(createDisagreementRow));
    table.parentElement.scrollTop = 0;
  };
  const headings = ["state", "the rules give", states.values ? "the table has" : "the table accepts", ...(errorName ? [errorName] : []), ...states.columns.map(({ name }) => name)];
  table.tHead.append(createElement("tr", {}, ...headings.map((heading) => createElement("th", { textContent: heading }))));
  document.getElementById("page-count").textContent = `of ${pageCount}`;
  document.getElementById("pagination").hidden = pageCount < 2;
  previous.onclick = () => showPage(input.valueAsNumber - 1);
  next.onclick = () => showPage(input.valueAsNumber + 1);
  input.onchange = () => showPage(input.valueAsNumber);
  showPage(1);
}

if (states.wrongRows.length) initializeDisagreements();
