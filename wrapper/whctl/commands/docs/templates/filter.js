// Shows the columns whose row, or whose table's heading, has every word typed. The page is whole without this.
const search = document.getElementById("search");
const box = search.querySelector("input");

function filter() {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  let shown = 0;
  for (const mart of document.querySelectorAll("#mapping article")) {
    const heading = mart.querySelector("h3").textContent;
    const before = shown;
    for (const column of mart.querySelectorAll("tbody")) {
      const text = `${heading} ${column.textContent}`.toLowerCase();
      column.hidden = !words.every((word) => text.includes(word));
      shown += !column.hidden;
    }
    mart.hidden = shown === before;
  }
  search.querySelector("output").value = words.length ? `${shown} column${shown === 1 ? "" : "s"}` : "";
}

search.hidden = false;
box.addEventListener("input", filter);
// A link cannot lead to a table that the filter hides.
document.addEventListener("click", (event) => {
  if (box.value && event.target.closest("a[href^='#table-']")) {
    box.value = "";
    filter();
  }
});
