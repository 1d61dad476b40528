// Keeps a page up to date, and sends its forms without leaving it. Everything also works with scripts off.
"use strict";

const SILENCE_MS = 12000;
const REFRESH_GAP_MS = 400;
// A control that has only just appeared or moved is not the one that a person was aiming at.
const SETTLING_MS = 600;

const toast = document.getElementById("toast");
let isRefreshing = false;
let isRefreshDue = false;
let plansChangedAt = -SETTLING_MS;

// Changes only what differs, so that focus, typed text and open panels stay.
function morph(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const { name } of [...shown.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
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

async function refresh() {
  if (isRefreshing) return void (isRefreshDue = true);
  isRefreshing = true;
  try {
    // A page whose content stands still takes its header from one that is quick to make.
    const isLive = document.getElementById("content").hasAttribute("data-live");
    const answer = await fetch(isLive ? location.href : "/positions");
    if (answer.status === 401) return location.reload();
    if (!answer.ok) throw new Error(answer.statusText);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    if (!isLive) fresh.querySelector("nav").replaceWith(document.querySelector("nav").cloneNode(true));
    const before = plansShown();
    for (const part of document.querySelectorAll("[data-live]")) morph(part, fresh.getElementById(part.id));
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

function tell(text, isBad) {
  Object.assign(toast, { textContent: text, hidden: false, className: isBad ? "bad" : "good" });
  clearTimeout(tell.timer);
  tell.timer = setTimeout(() => (toast.hidden = true), isBad ? 20000 : 5000);
}

async function send(event) {
  const { target: form, submitter } = event;
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  if (!action.startsWith("/act/")) return;
  event.preventDefault();
  const typed = form.elements[submitter?.dataset.unless];
  if (typed?.value) return typed.focus(), tell(typed.dataset.first, true);
  if (form.closest(".plan") && performance.now() - plansChangedAt < SETTLING_MS) return tell(toast.dataset.moved, true);
  if (submitter?.dataset.confirm && !confirm(submitter.dataset.confirm)) return;
  try {
    const body = new URLSearchParams(new FormData(form, submitter));
    const answer = await fetch(action, { method: "POST", body, headers: { "X-Qlive-Script": "1" } });
    if (answer.status === 401) return location.reload();
    tell(await answer.text(), !answer.ok);
    if (answer.ok) {
      form.reset();
      close(form.closest("details.popover"));
    }
  } catch {
    tell(toast.dataset.failed, true);
  }
  refresh();
}

function close(panel) {
  panel?.removeAttribute("open");
  panel?.querySelector("summary").focus();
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
  document.addEventListener("submit", send);
  document.addEventListener("visibilitychange", listen);
  document.addEventListener("keydown", ({ key, target }) => key === "Escape" && close(target.closest("details.popover")));
  toast.addEventListener("click", () => (toast.hidden = true));
  listen();
}
