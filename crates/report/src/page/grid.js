// Tests by lane, and what no lane tested.

function gridPanel() {
  const filter = { query: "", onlyUntested: false };
  const { rows, cellOf } = gridRows();
  const [body, foot] = [h("tbody"), h("div")];

  function refresh() {
    const matches = matcher(filter.query);
    const shown = rows.filter((row) => (row.untested || !filter.onlyUntested) && matches(row.name));
    showGradually(body, foot, shown, (row) => gridRow(row, lanes.map((_, lane) => cellOf(row, lane))));
  }
  const set = (name, property) => (event) => {
    filter[name] = event.target[property];
    refresh();
  };

  const heads = lanes.map((lane, at) => h("th.lane",
    lane.name,
    !lane.blocking && h("small", "does not block"),
    resultsBar(tests.filter((test) => test.lane === at))));
  const only = h("input", { type: "checkbox", onchange: set("onlyUntested", "checked") });
  refresh();
  return h("div",
    h("div.tools",
      searchBox("Search names", set("query", "value")),
      h("label", only, `Only what no lane tested (${number(data.untested)})`)),
    h("div.list.scrolls", h("table.grid", h("thead", h("tr", h("th", "Test"), heads)), body)),
    foot);
}

// One row per test, those that no lane tested first.
function gridRows() {
  const byName = new Map();
  const wholes = new Set();
  const key = (suite, name) => `${suite}\0${name}`;
  for (const test of tests) {
    const { suite, name } = test;
    if (!byName.has(key(suite, name))) byName.set(key(suite, name), { suite, name, cells: [] });
    const row = byName.get(key(suite, name));
    // Tests come worst first, so a fixture that ran in several shards shows its worst result.
    row.cells[test.lane] ??= test;
    row.untested ||= test.untested;
    row.needs ??= test.needs;
    row.whole ??= test.whole;
    if (test.whole) wholes.add(key(suite, test.whole));
  }
  // A lane that left a whole pytest file out knows nothing of its cases: they show the file's state.
  const cellOf = (row, lane) => row.cells[lane] ?? byName.get(key(row.suite, row.whole))?.cells[lane];
  const stands = ([name, row]) => !wholes.has(name) || row.untested || row.cells.some(isBad);
  const rows = [...byName].filter(stands).map(([, row]) => row);
  const rank = (row) => (row.cells.some(isBad) ? 0 : row.untested ? 1 : 2);
  return { rows: rows.sort((a, b) => rank(a) - rank(b)), cellOf };
}

function gridRow(row, cells) {
  const cell = (test) => {
    if (!test) return h("td", h("span.cell.idle", { title: "This lane does not have the test" }, "absent"));
    const { tone, sign, label } = STATES[test.state];
    const element = button(`.cell.${tone}`, () => showTest(test), `${sign} ${label}`);
    return h("td", Object.assign(element, { title: test.message || test.reason }));
  };
  return h(row.untested ? "tr.untested" : "tr",
    h("td",
      h("span.name", row.name),
      row.untested && h("span.tag.warn", row.needs ? `no lane tested it: needs ${row.needs}` : "no lane tested it")),
    cells.map(cell));
}
