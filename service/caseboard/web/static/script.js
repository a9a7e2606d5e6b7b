// Every page works without this. It adds sign-in by link, live figures and confirmations.
"use strict";

const RATE_WINDOW_MS = 30_000;
const DOUBLE_CLICK_MS = 1000;
const main = document.querySelector("main");

// The key is in the fragment, which no server or log sees. It leaves the address bar at once.
function signInFromLink() {
  const form = document.getElementById("sign-in");
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!form || !key) return;
  history.replaceState(null, "", location.pathname + location.search);
  form.elements.key.value = key;
  // A stranger's link must not move someone who is signed in to the stranger's tenant unasked.
  if (key.startsWith(form.dataset.keyPrefix)) form.submit();
}

async function fetchPage(url, signal) {
  const response = await fetch(url, { headers: { "X-Poll": "1" }, signal });
  if (response.status === 401 || response.status === 404) location.assign(url);
  if (!response.ok) throw new Error(`${response.status} from ${url}`);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// Swaps the live parts that changed, and keeps the reader's focus and sideways scroll.
function swapLiveParts(page) {
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (!fresh || fresh.isEqualNode(part)) continue;
    const stops = () => [...part.querySelectorAll("a, button, [tabindex]")];
    const focused = stops().indexOf(document.activeElement);
    const offsets = stops().map((stop) => stop.scrollLeft);
    Object.assign(part.dataset, fresh.dataset);
    part.replaceChildren(...fresh.childNodes);
    stops().forEach((stop, index) => (stop.scrollLeft = offsets[index] ?? 0));
    stops()[focused]?.focus({ preventScroll: true });
  }
}

const samples = [];

// From the last half minute alone, so that an earlier pause does not drag the rate down.
function showPace() {
  const progress = document.querySelector("[data-done]");
  if (!progress) return;
  const now = { at: performance.now(), done: Number(progress.dataset.done) };
  samples.push(now);
  while (samples.length > 2 && now.at - samples[0].at > RATE_WINDOW_MS) samples.shift();
  if (samples.length < 2) return;
  const rate = (1000 * (now.done - samples[0].done)) / (now.at - samples[0].at);
  const seconds = progress.dataset.left / rate;
  const rounded = (value) => value.toLocaleString("en", { maximumSignificantDigits: 2 });
  const left =
    seconds < 90 ? `${Math.ceil(seconds)} s`
    : seconds < 5400 ? `${Math.round(seconds / 60)} min`
    : `${rounded(seconds / 3600)} h`;
  document.getElementById("time-left").textContent = rate > 0 ? `About ${left}` : "–";
  document.getElementById("rate").textContent =
    rate <= 0 ? "Waiting for answers"
    : rate < 1 ? `${rounded(rate * 60)} episodes a minute`
    : `${rounded(rate)} episodes a second`;
}

async function poll() {
  const url = (main.dataset.url ?? location.pathname) + location.search;
  showPace();
  for (let seconds = main.dataset.poll; seconds; ) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    if (document.hidden) continue;
    const page = await fetchPage(url).catch(() => null);
    document.getElementById("stale").hidden = page !== null;
    if (!page) continue;
    const fresh = page.querySelector("main").dataset;
    if (fresh.state !== main.dataset.state) return location.replace(url);
    // A swap in the middle of a click or a selection would undo it.
    if (main.matches(":active") || !getSelection().isCollapsed) continue;
    swapLiveParts(page);
    showPace();
    seconds = fresh.poll;
  }
}

// Moves the fresh page's errors to the same controls here, and leaves what is being typed alone.
function swapFaults(form, page) {
  form.querySelectorAll(".fault").forEach((fault) => fault.remove());
  form.querySelectorAll("[aria-invalid]").forEach((control) => (control.ariaInvalid = null));
  for (const fault of page.querySelectorAll(".fault")) {
    const control = form.querySelector(`[name="${CSS.escape(fault.dataset.name)}"]`);
    if (!control?.matches(".field > *")) continue;
    control.ariaInvalid = "true";
    control.setAttribute("aria-describedby", fault.id);
    control.after(fault);
  }
}

// Shows what a form would lead to as it is filled in, and keeps its choices in the address.
function preview(form) {
  const parts = [...document.querySelectorAll("[data-live]")];
  let latest;
  async function update(event) {
    if (event.type === "submit") event.preventDefault();
    latest?.abort();
    const { signal } = (latest = new AbortController());
    // Until it is fresh, the preview's own button would act on the earlier choices.
    parts.forEach((part) => (part.inert = true));
    await new Promise((resolve) => setTimeout(resolve, 200));
    const url = `${form.action}?${new URLSearchParams(new FormData(form))}`;
    const page = await fetchPage(url, signal).catch(() => null);
    if (signal.aborted) return;
    document.getElementById("stale").hidden = page !== null;
    if (!page) return setTimeout(() => signal.aborted || update(event), 2000);
    history.replaceState(null, "", url);
    swapLiveParts(page);
    swapFaults(form, page);
    parts.forEach((part) => (part.inert = false));
  }
  form.addEventListener("input", update);
  form.addEventListener("submit", update);
}

// A second click would discard the reply to the first, which may be the only one to hold a new key.
let sent = { form: null, at: 0 };
function sendOnce({ target: form, timeStamp: at }) {
  if (form === sent.form && at - sent.at < DOUBLE_CLICK_MS) return false;
  sent = { form, at };
  return true;
}

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  if (!event.defaultPrevented && event.target.method === "post" && !sendOnce(event)) event.preventDefault();
});
addEventListener("hashchange", signInFromLink);
document.querySelectorAll("[data-preview]").forEach(preview);
signInFromLink();
poll();
