// Fetches the page again when the server says that the store has changed. A hidden tab holds no
// connection, as a browser allows only six to one server.

import { morph } from "./morph.js";
import { showTimes } from "./times.js";

const MIN_PAUSE_MS = 700;
const RETRY_MS = 5000;
const main = document.querySelector("main");
let source = null;
let latestRequest = 0;
let busy = false;
let owed = false;

function showPulse(text, tone) {
  const pulse = document.querySelector(".pulse");
  pulse.textContent = text;
  pulse.className = `pulse ${tone}`;
}

export async function refresh() {
  const request = ++latestRequest;
  const response = await fetch(location.href, { headers: { Accept: "text/html" } });
  if (response.redirected) return location.reload();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.querySelector("main");
  if (request !== latestRequest || !fresh || response.status >= 500) return;
  const focused = document.activeElement;
  showTimes(fresh);
  morph(main, fresh);
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
  document.dispatchEvent(new Event("refreshed"));
}

async function catchUp() {
  owed = true;
  if (busy) return;
  busy = true;
  while (owed && !document.hidden) {
    owed = false;
    const began = performance.now();
    await refresh().catch(() => showPulse("Reconnecting", "late"));
    // A slow page is asked for less often, so that watching never loads the server.
    const pause = Math.max(MIN_PAUSE_MS, 4 * (performance.now() - began));
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
  busy = false;
}

function listen() {
  source?.close();
  if (document.hidden) return;
  source = new EventSource(main.dataset.live);
  source.onopen = () => showPulse("Live", "good");
  source.onmessage = catchUp;
  source.onerror = () => {
    showPulse("Reconnecting", "late");
    if (source.readyState === EventSource.CLOSED) setTimeout(() => catchUp().then(listen), RETRY_MS);
  };
}

export function goLive() {
  if (!main.dataset.live) return;
  listen();
  document.addEventListener("visibilitychange", listen);
}
