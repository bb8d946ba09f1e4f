// @ts-check
"use strict";
const PAGE = 50;
const BARS = 12;

/** @param {string} selector @param {ParentNode} within @returns {HTMLElement[]} */
const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));
/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));
/** @param {number} number */
const workloads = (number) => `${number} workload${number === 1 ? "" : "s"}`;

const rows = all("details").map((element) => ({
  element,
  namespace: element.dataset.namespace,
  harms: element.dataset.harms ?? "",
  causes: (element.dataset.causes ?? "").split(" "),
  text: `${element.querySelector(".name")?.textContent} ${element.dataset.causes}`.toLowerCase(),
}));
let harm = "";
let limit = PAGE;

/** @param {typeof rows} inScope */
function showFirstToFix(inScope) {
  const list = all("#first ol")[0];
  const causes = all("li", list).map((item) => {
    const count = inScope.filter((row) => row.causes.includes(item.dataset.cause ?? "")).length;
    return { item, count, weight: count * Number(item.dataset.weight) };
  });
  causes.sort((a, b) => b.weight - a.weight || b.count - a.count);
  causes.forEach(({ item, count }, place) => {
    item.hidden = count === 0 || place >= Number(list.dataset.most);
    all(".count", item)[0].textContent = workloads(count);
    list.append(item);
  });
  byId("first").hidden = !causes.some(({ count }) => count > 0);
}

function show() {
  const namespace = byId("namespace").value;
  const inScope = rows.filter((row) => !namespace || row.namespace === namespace);
  byId("all").textContent = workloads(inScope.length);
  byId("troubled").textContent = String(inScope.filter((row) => row.harms).length);
  for (const tile of all(".tile")) {
    all("b", tile)[0].textContent = String(inScope.filter((row) => row.harms.includes(tile.dataset.harm ?? "")).length);
    tile.setAttribute("aria-pressed", String(tile.dataset.harm === harm));
  }
  showFirstToFix(inScope);
  for (const chart of all("figure")) {
    let bars = 0;
    for (const bar of all(".bar", chart)) bar.hidden = !(!namespace || bar.dataset.namespace === namespace) || ++bars > BARS;
    all(".empty", chart)[0].hidden = bars > 0;
  }
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const matching = inScope.filter((row) => row.harms.includes(harm) && words.every((word) => row.text.includes(word)));
  const visible = new Set(matching.slice(0, limit));
  for (const row of rows) row.element.hidden = !visible.has(row);
  byId("shown").textContent = `Showing ${visible.size} of ${matching.length}`;
  byId("more").hidden = matching.length <= limit;
}

function filter() {
  limit = PAGE;
  show();
}

/** Each fix is in the file once, and is copied beside a problem when that is opened. @param {HTMLElement} workload */
function addFixes(workload) {
  for (const problem of all("li:not(:has(p))", workload)) {
    const fix = document.createElement("p");
    fix.className = "muted";
    fix.append("Fix: ", ...Array.from(byId(problem.dataset.cause ?? "").nextElementSibling?.cloneNode(true).childNodes ?? []));
    problem.append(fix);
  }
}

byId("namespace").addEventListener("change", filter);
byId("search").addEventListener("input", filter);
byId("more").addEventListener("click", () => {
  limit *= 4;
  show();
});
for (const tile of all(".tile")) {
  tile.addEventListener("click", () => {
    harm = harm === tile.dataset.harm ? "" : (tile.dataset.harm ?? "");
    filter();
    if (harm) byId("workloads").scrollIntoView();
  });
}
for (const item of all("#first li")) {
  all(".count", item)[0].addEventListener("click", () => {
    harm = "";
    byId("search").value = item.dataset.cause ?? "";
    filter();
  });
}
for (const { element } of rows) element.addEventListener("toggle", () => addFixes(element));
all("details[open]").forEach(addFixes);
for (const control of all(".control")) control.hidden = false;
show();
