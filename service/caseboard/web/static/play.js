// Enter never grades, since the form's first button is disabled. Among the documents, it fetches.
"use strict";

document.getElementById("wanted")?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input")) document.getElementById("fetch").click();
});

// Only a ticked finding is graded, so typing its evidence ticks it.
document.addEventListener("input", ({ target }) => {
  if (!target.matches(".picks input:not([type=checkbox])") || !target.value) return;
  target.closest("[role=group]").querySelector("[type=checkbox]:not(:checked)")?.click();
});
