// Shows the columns whose row, or whose full name, has every word typed. The page is whole without this.
const search = document.getElementById("search");
const box = search.querySelector("input");
const TYPE = /\btype[\s_-]*([0-3])\b/g;

function filter() {
  const typed = box.value.toLowerCase();
  const types = [...typed.matchAll(TYPE)].map((found) => `Type ${found[1]}`);
  const words = typed.replace(TYPE, " ").split(/\s+/).filter(Boolean);
  const shown = [];
  for (const mart of document.querySelectorAll("#mapping article")) {
    const before = shown.length;
    for (const column of mart.querySelectorAll("tbody")) {
      const text = `${column.dataset.name} ${mart.dataset.kind} ${column.textContent}`.toLowerCase();
      column.hidden = !words.every((word) => text.includes(word)) || !(types.length === 0 || types.includes(column.dataset.history));
      if (!column.hidden) shown.push(column);
    }
    mart.hidden = shown.length === before;
  }
  const count = typed.trim() && `${shown.length} column${shown.length === 1 ? "" : "s"}`;
  search.querySelector("output").value = count;
  document.getElementById("filtered").textContent = count && `Filtered by “${box.value.trim()}”: ${count}.`;
  return count ? shown[0] : undefined;
}

// Each entry in the browser's history keeps its own filter, so that Back and reloading bring it back.
function restore() {
  if (history.state === null) history.replaceState(box.value, "");
  box.value = history.state;
  filter();
}

search.hidden = false;
box.addEventListener("input", () => {
  history.replaceState(box.value, "");
  (filter()?.closest("article") ?? document.getElementById("tables")).scrollIntoView();
});
addEventListener("popstate", restore);
addEventListener("pageshow", restore);
// A link cannot lead to a table that the filter hides.
document.addEventListener("click", (event) => {
  if (box.value && event.target.closest("a[href^='#table-']")) {
    event.preventDefault();
    const place = event.target.closest("a").getAttribute("href");
    history.pushState("", "", place);
    restore();
    document.getElementById(decodeURIComponent(place.slice(1))).scrollIntoView();
  }
});
