// Keeps what is typed within `[data-draft]` through a reload, the Back button or an ended sign-in.
// A draft stays in its tab, and goes once its form has been accepted, or on signing out.
// One that is `[data-brief]` could pass for a stored value, so it comes back only if the very next page is this one.
"use strict";

{
  const SENT = "caseboard-sent";
  const LEFT = "caseboard-left";
  const { tenant, formPage } = document.body.dataset;
  // The reply to a form is never cached, so Back and reload could only offer to send the form again.
  if (formPage) history.replaceState(null, "", formPage);

  const keyOf = (part) => `caseboard-draft ${tenant} ${part.dataset.draft || location.pathname + location.search}`;
  // Keys and headers are secrets, and are never kept.
  const controlsOf = (part) => [...part.querySelectorAll("input:not([type=hidden], [type=file], [type=password]), select, textarea:not([name=headers])")];
  const stateOf = (part) => JSON.stringify(controlsOf(part).map((each) => [each.name, each.value, each.checked]));

  function save(part) {
    try {
      sessionStorage.setItem(keyOf(part), stateOf(part));
    } catch {
      // The storage is full, and an older draft must not come back in this one's place.
      sessionStorage.removeItem(keyOf(part));
    }
  }

  function restore(part) {
    const draft = sessionStorage.getItem(keyOf(part));
    if (!draft || draft === stateOf(part)) return;
    const controls = controlsOf(part);
    JSON.parse(draft).forEach(([name, value, checked], at) => {
      if (controls[at]?.name === name) Object.assign(controls[at], { value, checked });
    });
    part.querySelector("[data-restored]")?.removeAttribute("hidden");
  }

  function discard(part) {
    part.querySelector("[data-restored]").hidden = true;
    controlsOf(part).forEach((control) => control.dispatchEvent(new Event("input", { bubbles: true })));
    controlsOf(part)[0].focus();
    sessionStorage.removeItem(keyOf(part));
  }

  // A form that is accepted leads on to another page. One that is refused is answered in place.
  const sent = sessionStorage.getItem(SENT);
  const isLedOn = performance.getEntriesByType("navigation")[0]?.redirectCount > 0;
  if (sent && tenant && isLedOn) sessionStorage.removeItem(sent);
  sessionStorage.removeItem(SENT);

  const left = JSON.parse(sessionStorage.getItem(LEFT));
  sessionStorage.removeItem(LEFT);

  for (const part of document.querySelectorAll("[data-draft]")) {
    const form = part.closest("form");
    if ("brief" in part.dataset) {
      if (left?.key !== keyOf(part)) sessionStorage.removeItem(keyOf(part));
      else controlsOf(part)[left.focus]?.focus();
      const where = () => ({ key: keyOf(part), focus: controlsOf(part).indexOf(document.activeElement) });
      addEventListener("pagehide", () => sessionStorage.setItem(LEFT, JSON.stringify(where())));
    }
    // What the server gives back is newer than the draft, and may add to it.
    if (formPage || (isLedOn && sent === keyOf(part))) save(part);
    else restore(part);
    part.addEventListener("input", () => save(part));
    form.addEventListener("submit", () => sessionStorage.setItem(SENT, keyOf(part)));
    // The controls are reset only after this event.
    form.addEventListener("reset", () => setTimeout(discard, 0, part));
  }
  document.querySelector("form.account")?.addEventListener("submit", () => sessionStorage.clear());
}
