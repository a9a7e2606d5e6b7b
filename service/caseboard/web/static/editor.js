// The editor works without this. It adds line numbers, marks the lines with slips, and jumps to them.
"use strict";

const source = document.getElementById("source");
const numbers = document.getElementById("line-numbers");
const slips = [...document.querySelectorAll("[data-line]")];
const countLines = () => source.value.split("\n").length;
const checkedLines = countLines();
let numbered = 0;

// Once lines have been added or removed, the marks would point at the wrong ones.
function numberLines() {
  const count = countLines();
  if (count === numbered) return;
  const marked = new Set(count === checkedLines ? slips.map((slip) => Number(slip.dataset.line)) : []);
  const cells = document.createDocumentFragment();
  for (let line = 1; line <= count; line++) {
    cells.appendChild(document.createElement(marked.has(line) ? "mark" : "span")).textContent = line;
  }
  numbers.replaceChildren(cells);
  numbers.scrollTop = source.scrollTop;
  numbered = count;
}

function goToLine(line) {
  const lines = source.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
  source.focus({ preventScroll: true });
  source.setSelectionRange(start, start);
  source.scrollTop = (line - 1) * parseFloat(getComputedStyle(source).lineHeight) - source.clientHeight / 3;
}

source.addEventListener("input", numberLines);
// Slips stay while they are being mended, but a pass says nothing of another text.
source.form.addEventListener("input", () => {
  if (!document.getElementById("passed")) return;
  const notice = { className: "notice", textContent: "It has changed since it was checked. Check it again." };
  document.getElementById("outcome").replaceChildren(Object.assign(document.createElement("p"), notice));
});
source.addEventListener("scroll", () => (numbers.scrollTop = source.scrollTop));
for (const slip of slips) {
  slip.addEventListener("click", (event) => {
    event.preventDefault();
    goToLine(Number(slip.dataset.line));
    source.scrollIntoView({ block: "nearest" });
  });
}
numberLines();
if (slips.length) goToLine(Number(slips[0].dataset.line));
