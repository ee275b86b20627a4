// What every page does: preferences, keys, and links that change the view in place.

import { attachCanvas } from "./canvas.js";
import { goLive, refresh } from "./live.js";
import { followLog } from "./log.js";
import { showTimes } from "./times.js";

const root = document.documentElement;
const DEFAULTS = { theme: "auto", zone: "local" };
let afterG = false;

function showPreferences() {
  for (const button of document.querySelectorAll("[data-prefer]")) {
    const name = button.dataset.prefer;
    button.ariaPressed = String(button.value === (root.dataset[name] ?? DEFAULTS[name]));
  }
  showTimes(document);
}

function prefer(name, value) {
  root.dataset[name] = value;
  showPreferences();
  try {
    localStorage.setItem(`headwater.${name}`, value);
  } catch {
    // Storage is switched off: the choice lasts for this page.
  }
}

function onClick(event) {
  const target = event.target.closest("[data-prefer], [data-in-place], .menu-button, #show-keys");
  if (!target || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (target.dataset.prefer) prefer(target.dataset.prefer, target.value);
  else if (target.id === "show-keys") document.querySelector("#keys").showModal();
  else if (target.matches(".menu-button")) target.ariaExpanded = target.closest(".side").classList.toggle("open");
  else showInPlace(target.getAttribute("href"));
}

function showInPlace(url) {
  history.replaceState(null, "", url);
  refresh().catch(() => location.reload());
}

// A preview that no longer matches its options must not be confirmed.
function onOption({ target }) {
  const form = target.closest("form[data-options]");
  if (!form) return;
  document.querySelector("#preview .primary")?.setAttribute("disabled", "");
  if ("auto" in form.dataset) showInPlace(`?${new URLSearchParams(new FormData(form))}`);
}

function stepThroughRows(step) {
  const rows = [...document.querySelectorAll("main :is(tbody tr, .list > li):has(a)")];
  const current = rows.findIndex((row) => row.contains(document.activeElement));
  rows[Math.max(0, current + step)]?.querySelector("a").focus();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const going = afterG;
  afterG = event.key === "g" && !going;
  if (going) document.querySelector(`[data-go="${CSS.escape(event.key)}"]`)?.click();
  else if (event.key === "/") (document.querySelector("main [type=search]") ?? document.querySelector("[type=search]"))?.focus();
  else if (event.key === "?") document.querySelector("#keys")?.showModal();
  else if (event.key === "j" || event.key === "k") stepThroughRows(event.key === "j" ? 1 : -1);
  else return;
  event.preventDefault();
}

function enliven() {
  attachCanvas();
  followLog();
}

document.addEventListener("click", onClick);
document.addEventListener("keydown", onKey);
document.addEventListener("refreshed", enliven);
document.addEventListener("input", onOption);
document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
setInterval(() => document.hidden || showTimes(document), 5000);
showPreferences();
enliven();
goLive();
