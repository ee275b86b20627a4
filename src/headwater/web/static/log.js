// Follows one attempt's log. It stays at the end unless the reader has scrolled up.

const MAX_LINES = 20000;
const TONES = [[/\b(ERROR|CRITICAL)\b|^Traceback |^[\w.]*(Error|Exception)\b/, "bad"], [/\bWARNING\b/, "late"]];
// Tools such as dbt colour their output for a terminal.
const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;
let followed = null;

function append(log, text) {
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  for (const piece of text.match(/[^\n]*\n|[^\n]+/g) ?? []) {
    const last = log.lastElementChild;
    const line = last && !last.textContent.endsWith("\n") ? last : log.appendChild(document.createElement("span"));
    line.append(piece);
    if (line.textContent.includes("\x1b")) line.textContent = line.textContent.replace(TERMINAL_CODES, "");
    line.className = TONES.find(([pattern]) => pattern.test(line.textContent.slice(0, 120)))?.[1] ?? "";
  }
  for (let extra = log.childElementCount - MAX_LINES; extra > 0; extra--) log.firstElementChild.remove();
  if (atEnd) log.scrollTop = log.scrollHeight;
}

function connect() {
  const state = followed;
  state?.source?.close();
  if (!state || state.ended || document.hidden) return;
  const url = new URL(state.log.dataset.stream, location.href);
  if (state.offset) url.searchParams.set("offset", state.offset);
  state.source = new EventSource(url);
  state.source.onmessage = (event) => {
    state.offset = event.lastEventId;
    append(state.log, JSON.parse(event.data));
  };
  state.source.addEventListener("end", () => {
    state.ended = true;
    state.source.close();
    state.log.dataset.empty = "This attempt left no log.";
  });
}

export function followLog() {
  const log = document.querySelector(".log[data-stream]");
  if (log === (followed?.log ?? null)) return;
  followed?.source?.close();
  followed = log && { log };
  connect();
}

document.addEventListener("visibilitychange", connect);
