// Keeps the chosen file in the page while the steps of an upload replace everything below it.
"use strict";

const uploadForm = document.getElementById("upload");
// By task: the steps as they were left, and the files that they were matched to.
const leftSteps = new Map();
// By task, column and code: what a code was said to mean.
const typedCodes = new Map();
let latestStep;
let edits = 0;

// Empty inputs are left out, since a wide file's form has more of them than a request may hold.
async function sendStep(step, withFiles, signal) {
  const body = new FormData();
  for (const [name, value] of new FormData(uploadForm)) {
    if (value instanceof File ? withFiles && value.name : value) body.append(name, value);
  }
  body.set("step", step);
  const response = await fetch(uploadForm.action, { method: "POST", body, headers: { "X-Poll": "1" }, signal });
  if (response.redirected) return location.assign(response.url);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.status === 401) throw new Error("Your sign-in has ended. Sign in again in another tab, and then go on here.");
  // A new sign-in has a new token, which its refusal holds.
  const token = page.querySelector("[name=csrf]")?.value;
  if (response.status === 403 && token && token !== body.get("csrf")) {
    uploadForm.elements.csrf.value = token;
    return sendStep(step, withFiles, signal);
  }
  const steps = page.getElementById("steps");
  if (!steps) throw new Error(page.querySelector("[role=alert]")?.textContent ?? response.statusText);
  swapFaults(uploadForm, page);
  return steps;
}

function say(text) {
  Object.assign(document.getElementById("upload-status"), { textContent: text, hidden: !text });
}

// A preview is only true of the choices that it was made from.
function dropPreview() {
  uploadForm.querySelectorAll("[data-result]").forEach((result) => result.remove());
  uploadForm.querySelector("[value=preview]")?.classList.add("primary");
}

function codeKey({ name }) {
  const { elements } = uploadForm;
  return JSON.stringify([elements.matched_task.value, elements[`${name.split(".code.")[0]}.coded`].value, name]);
}

function restoreCodes() {
  for (const control of uploadForm.querySelectorAll("[name*='.code.']")) {
    if (!typedCodes.has(codeKey(control))) continue;
    control.value = typedCodes.get(codeKey(control));
    control.closest(".field").querySelector(".guess")?.remove();
  }
}

// Puts back the matches that were made for this task, if there were any.
function changeTask() {
  const { matched_task: matched, task, file } = uploadForm.elements;
  const shown = document.getElementById("steps");
  if (matched) leftSteps.set(matched.value, { steps: shown, file: file.files[0] });
  const left = leftSteps.get(task.value);
  if (left) shown.replaceWith(Object.assign(left.steps, { inert: false }));
  if (leftSteps.size && file.value) takeStep(left?.file === file.files[0] ? "check" : "match");
}

async function takeStep(step) {
  latestStep?.abort();
  const { signal } = (latestStep = new AbortController());
  const isReading = step !== "check";
  const shown = document.getElementById("steps");
  const focused = document.activeElement.name;
  const editsSent = edits;
  shown.inert = true;
  say(isReading ? "Reading the file…" : "");
  try {
    // A bad name is refused before the file is sent.
    let steps = await sendStep("check", false, signal);
    if (isReading && !steps.querySelector("[data-outcome]")) steps = await sendStep(step, true, signal);
    if (!steps) return;
    shown.replaceWith(steps);
    if (edits !== editsSent) dropPreview();
    restoreCodes();
    say("");
    const wanted = steps.querySelector("[data-outcome]") ?? (isReading ? steps : uploadForm.elements[focused]);
    const faulty = isReading && uploadForm.querySelector("[aria-invalid]");
    (faulty || wanted)?.focus({ preventScroll: !isReading });
  } catch (error) {
    if (signal.aborted) return;
    shown.inert = false;
    const isUnsent = error instanceof TypeError;
    say(isUnsent ? "The file was not sent. If you changed it, choose it again." : error.message);
  }
}

uploadForm?.addEventListener("submit", (event) => {
  event.preventDefault();
  takeStep(event.submitter?.value ?? "upload");
});
uploadForm?.addEventListener("input", ({ target }) => {
  edits++;
  dropPreview();
  if (!target.name.includes(".code.")) return;
  typedCodes.set(codeKey(target), target.value);
  target.closest(".field").querySelector(".guess")?.remove();
});
uploadForm?.addEventListener("change", ({ target }) => {
  if (target.dataset.step) return takeStep(target.dataset.step);
  if (target.name === "task") return changeTask();
  // Another mapping starts the matching afresh. Another file keeps it, and has its columns listed again.
  const isMatching = uploadForm.elements.tables && uploadForm.elements.file.value;
  if (target.name === "mapping") [leftSteps, typedCodes].forEach((kept) => kept.clear());
  if (isMatching && target.name === "mapping") uploadForm.elements.tables.value = "";
  if (isMatching && ["file", "mapping"].includes(target.name)) takeStep("match");
});
