// Keeps a page up to date, and sends its forms without leaving it. All but uploads also work with scripts off.
"use strict";

const SILENCE_MS = 12000;
const REFRESH_GAP_MS = 400;
const PATIENCE_MS = 10000;
// A form that is marked slow scores a day or reads a file first.
const SLOW_PATIENCE_MS = 180000;
const MAX_FILE_BYTES = 2 << 20;
const TONES = { done: "good", noted: "warn", unchanged: "warn" };
// A control that has only just appeared or moved is not the one that a person was aiming at.
const SETTLING_MS = 600;
// For this long, a tap on the place that a control has left is taken to be meant for that control.
const VACATED_MS = 1000;

const toast = document.getElementById("toast");
let isRefreshing = false;
let isRefreshDue = false;
let plansChangedAt = -SETTLING_MS;
// The places that controls have lately left, each with what the control did and when it left.
let vacated = [];
// Each form that waits for its answer, with the button that sent it.
const formsInFlight = new Map();

// Changes only what differs, so that focus, typed text and open panels stay.
function morph(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.hasAttribute("data-keep")) return;
  for (const { name } of [...shown.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  const key = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
  const wanted = [...fresh.childNodes];
  const keys = new Set(wanted.map(key));
  [...shown.childNodes].filter((node) => !keys.has(key(node))).forEach((node) => node.remove());
  wanted.forEach((next, at) => {
    let match = shown.childNodes[at] ?? null;
    while (match && key(match) !== key(next)) match = match.nextSibling;
    if (match !== shown.childNodes[at] || !match) shown.insertBefore(match ?? next, shown.childNodes[at] ?? null);
    if (match) morph(match, next);
  });
  while (shown.childNodes.length > wanted.length) shown.lastChild.remove();
}

function plansShown() {
  return [...document.querySelectorAll(".plan")].map((plan) => plan.id).join();
}

// What a button does, and to what.
function purpose(button) {
  const objects = [...button.form.querySelectorAll("[type=hidden]")].map((field) => field.value);
  return [button.getAttribute("formaction") ?? button.form.getAttribute("action"), button.value, ...objects].join();
}

function isControl(button) {
  return button?.form?.getAttribute("action")?.startsWith("/act/");
}

function controlsShown() {
  return [...document.querySelectorAll("button")]
    .filter((button) => isControl(button) && !button.closest("details:not([open])"))
    .map((button) => ({ purpose: purpose(button), box: button.getBoundingClientRect() }));
}

// Changes the page, and remembers where controls were before they moved or went.
function rearrange(change) {
  const key = ({ purpose, box }) => [purpose, box.left, box.top, box.right, box.bottom].join();
  const before = controlsShown();
  change();
  const unmoved = new Set(controlsShown().map(key));
  const now = performance.now();
  vacated = vacated.filter((place) => now - place.at < VACATED_MS);
  for (const control of before) {
    if (!unmoved.has(key(control))) vacated.push({ ...control, at: now });
  }
}

// The second tap of a double tap must not act on whatever the first one brought under the finger.
function refuseStrayTap(event) {
  const button = event.target.closest("button");
  const isByKeyboard = event.detail === 0;
  if (!isControl(button) || isByKeyboard || button.id === "halt") return;
  const { clientX: x, clientY: y } = event;
  for (const place of vacated) {
    const isUnderFinger = x >= place.box.left && x <= place.box.right && y >= place.box.top && y <= place.box.bottom;
    if (isUnderFinger && performance.now() - place.at < VACATED_MS && place.purpose !== purpose(button)) {
      event.preventDefault();
      return tell(toast.dataset.moved, "bad");
    }
  }
}

async function refresh() {
  if (isRefreshing) return void (isRefreshDue = true);
  isRefreshing = true;
  try {
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(SILENCE_MS) });
    if (answer.status === 401) return location.reload();
    if (answer.status >= 500) throw new Error(answer.statusText);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    const before = plansShown();
    rearrange(() => {
      for (const part of document.querySelectorAll("[data-live]")) morph(part, fresh.getElementById(part.id));
    });
    for (const button of formsInFlight.values()) button?.setAttribute("aria-busy", "true");
    if (plansShown() !== before) plansChangedAt = performance.now();
    setOffline(false);
  } catch {
    setOffline(true);
  } finally {
    setTimeout(() => {
      isRefreshing = false;
      if (isRefreshDue) (isRefreshDue = false), refresh();
    }, REFRESH_GAP_MS);
  }
}

function setOffline(isOffline) {
  document.getElementById("offline").hidden = !isOffline;
  document.body.classList.toggle("offline", isOffline);
}

// Good news goes away by itself, and what is pending stays until it is answered.
function tell(text, tone) {
  Object.assign(toast, { textContent: text, hidden: false, className: `lines ${tone}` });
  clearTimeout(tell.timer);
  if (tone !== "busy") tell.timer = setTimeout(() => (toast.hidden = true), tone === "good" ? 5000 : 20000);
}

// A limit that is typed in and not yet applied, on any line that the button would approve whole.
function pendingLimit(button) {
  if (!button?.dataset.approves) return undefined;
  const fields = [...button.closest(button.dataset.approves).querySelectorAll("[data-first]")];
  if (button.dataset.approves !== ".plan") fields.push(...button.closest(".plan").querySelectorAll("[name=percent]"));
  return fields.find((field) => field.value || field.validity.badInput);
}

// The question to confirm, with the scope that the form has now.
function question(button) {
  const chosen = button.form.querySelector("[data-names-scope]")?.selectedOptions[0];
  if (!chosen) return button.dataset.confirm;
  const code = chosen.value === "instrument" ? button.form.elements.instrument.value : "";
  return button.dataset.confirm.replace("{scope}", () => `${chosen.dataset.named} ${code}`.trim());
}

// The object that a form acts on stays chosen, so that the next action is not aimed at another.
function clear(form) {
  const chosen = [...form.querySelectorAll("[data-stays]")].map((field) => [field, field.value]);
  form.reset();
  for (const [field, value] of chosen) field.value = value;
}

function inBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onerror: reject });
    reader.onload = () => resolve(reader.result.split("base64,")[1] ?? "");
    reader.readAsDataURL(file);
  });
}

// A file goes as two fields: its name, and its content.
async function fieldsOf(form, submitter) {
  const fields = new URLSearchParams();
  for (const [name, value] of new FormData(form, submitter)) {
    fields.set(name, value instanceof File ? value.name : value);
    if (value instanceof File) fields.set("content", await inBase64(value));
  }
  return fields;
}

// Returns the daemon's answer. If that is a question, the person is asked, and a no returns nothing.
async function post(action, body, patience) {
  const options = { method: "POST", body, headers: { "X-Qlive-Script": "1" }, signal: AbortSignal.timeout(patience) };
  const answer = await fetch(action, options);
  if (answer.status === 401) return void location.reload();
  const outcome = answer.headers.get("X-Qlive-Outcome");
  const text = await answer.text();
  if (outcome !== "question") return { outcome, text };
  if (!confirm(text)) return undefined;
  body.set("confirmed", "1");
  return post(action, body, patience);
}

// A form with an output keeps its answer in sight, since that may be long or hold a token.
function show(form, { outcome, text }) {
  if (outcome === "done" || outcome === "noted") {
    clear(form);
    rearrange(() => close(form.closest("details.popover")));
  }
  const tone = TONES[outcome] ?? "bad";
  const output = form.querySelector("output");
  if (!output) return tell(text, tone);
  toast.hidden = true;
  Object.assign(output, { textContent: text, className: `note lines ${tone}` });
  output.scrollIntoView({ block: "nearest" });
}

async function send(event) {
  const { target: form, submitter } = event;
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  if (!action?.startsWith("/act/")) return;
  event.preventDefault();
  // A halt is always sent, even if an earlier one has had no answer.
  if (formsInFlight.has(form) && action !== "/act/halt") return;
  const limit = pendingLimit(submitter);
  if (limit) {
    rearrange(() => limit.closest("details")?.setAttribute("open", ""));
    limit.focus();
    return tell(limit.dataset.first, "bad");
  }
  if (form.closest(".plan") && performance.now() - plansChangedAt < SETTLING_MS) return tell(toast.dataset.moved, "bad");
  if (submitter?.dataset.confirm && !confirm(question(submitter))) return;
  if (form.querySelector("[type=file]")?.files[0]?.size > MAX_FILE_BYTES) return tell(toast.dataset.large, "bad");
  formsInFlight.set(form, submitter);
  submitter?.setAttribute("aria-busy", "true");
  tell(toast.dataset.pending, "busy");
  try {
    const patience = form.classList.contains("slow") ? SLOW_PATIENCE_MS : PATIENCE_MS;
    const answer = await post(action, await fieldsOf(form, submitter), patience);
    if (answer) show(form, answer);
    else toast.hidden = true;
  } catch {
    tell(toast.dataset.failed, "bad");
  } finally {
    formsInFlight.delete(form);
    submitter?.removeAttribute("aria-busy");
  }
  refresh();
}

function close(panel) {
  panel?.removeAttribute("open");
  panel?.querySelector("summary").focus();
}

// Enter presses a button only from the field that the button names.
function onKey({ key, target, isComposing }) {
  if (key === "Escape") close(target.closest("details.popover"));
  if (key !== "Enter" || isComposing || !target.matches("input")) return;
  const button = target.form?.querySelector("[data-on-enter]");
  if (button?.dataset.onEnter === target.name) target.form.requestSubmit(button);
}

// A browser has only six connections to a host, so a tab that nobody is looking at gives its own up.
function listen() {
  listen.source?.close();
  clearTimeout(listen.timer);
  if (document.hidden) return;
  const wait = () => {
    clearTimeout(listen.timer);
    listen.timer = setTimeout(() => (refresh(), setOffline(true), listen()), SILENCE_MS);
  };
  listen.source = new EventSource("/events");
  listen.source.onmessage = () => (wait(), refresh());
  listen.source.onerror = refresh;
  wait();
}

if (toast) {
  document.addEventListener("click", refuseStrayTap);
  document.addEventListener("submit", send);
  document.addEventListener("visibilitychange", listen);
  document.addEventListener("keydown", onKey);
  toast.addEventListener("click", () => (toast.hidden = true));
  const tab = document.querySelector("nav [aria-current]");
  if (tab) tab.parentElement.scrollLeft = tab.offsetLeft - tab.parentElement.clientWidth / 2;
  listen();
}
