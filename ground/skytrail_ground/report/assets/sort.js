"use strict";
const collator = new Intl.Collator("en", { numeric: true });

/** The number that a cell starts with, in seconds if it is such as 1:02.50. NaN for words. */
const numberIn = (text) => text.replace("(", "").split(":").reduce((sum, part) => 60 * sum + parseFloat(part), 0);

/** Figures start with the most, but times and names with the first. Empty cells stay last. */
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0], column = heading.cellIndex;
  const wasRising = heading.ariaSort ? heading.ariaSort === "ascending" : column > 0 && !/time|behind|^\d/i.test(heading.textContent);
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = wasRising ? "descending" : "ascending";
  const rows = [...body.rows].map((row) => ({ row, text: row.cells[column].textContent }));
  const order = (a, b) => (column && numberIn(a) - numberIn(b)) || collator.compare(a, b);
  rows.sort((a, b) => !a.text - !b.text || (wasRising ? -1 : 1) * order(a.text, b.text));
  body.append(...rows.map(({ row }) => row));
}

for (const heading of document.querySelectorAll(".sortable th")) {
  const button = Object.assign(document.createElement("button"), { onclick: () => sortBy(heading) });
  button.append(...heading.childNodes);
  heading.append(button);
}
