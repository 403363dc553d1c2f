const table = document.getElementById("frames");
const body = table.tBodies[0];
const collator = new Intl.Collator(undefined, { numeric: true });

document.getElementById("filter").addEventListener("change", ({ target }) => {
  for (const row of [...body.rows]) row.hidden = target.value !== "" && row.dataset.verdict !== target.value;
});

// Numbers sort by their full value, and before cells that have none.
function compare(first, second) {
  const [a, b] = [first.dataset.number, second.dataset.number];
  if (a !== undefined && b !== undefined) return a - b;
  return (a === undefined) - (b === undefined) || collator.compare(first.textContent, second.textContent);
}

table.tHead.addEventListener("click", ({ target }) => {
  const heading = target.closest("th");
  if (!heading?.querySelector("button")) return;
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign === 1 ? "ascending" : "descending");
  const column = heading.cellIndex;
  const rows = [...body.rows].sort((a, b) => sign * compare(a.cells[column], b.cells[column]));
  body.replaceChildren();
  for (const row of rows) body.append(row);
});

document.addEventListener("click", ({ target }) => {
  if (target.tagName === "IMG") target.classList.toggle("enlarged");
});
