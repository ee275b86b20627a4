// Makes a part of the page equal to a newer rendering, changing only what differs, so that
// scroll, focus and selection stay. Fields, and elements marked data-keep, are the reader's.

const FIELDS = new Set(["INPUT", "TEXTAREA", "SELECT"]);
const keyOf = (node) => node.id || node.dataset?.key || "";

function copyAttributes(old, fresh) {
  const own = (name) => name === "open" || name === old.dataset.own;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && !own(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !own(name)) old.setAttribute(name, value);
  }
}

function morphChildren(old, fresh) {
  const wanted = new Set([...fresh.children].map(keyOf));
  const keyed = new Map();
  for (const child of [...old.children].filter(keyOf)) {
    if (wanted.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  let cursor = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const key = keyOf(child);
    // Text between keyed elements gives way, as moving an element would take its focus.
    while (key && keyed.has(key) && cursor && !keyOf(cursor)) {
      const passed = cursor;
      cursor = cursor.nextSibling;
      passed.remove();
    }
    const match = key ? keyed.get(key) : cursor && !keyOf(cursor) ? cursor : null;
    keyed.delete(key);
    if (match?.nodeName !== child.nodeName) {
      old.insertBefore(child, cursor);
      continue;
    }
    if (match === cursor) cursor = cursor.nextSibling;
    else old.insertBefore(match, cursor);
    morph(match, child);
  }
  while (cursor) {
    const passed = cursor;
    cursor = cursor.nextSibling;
    passed.remove();
  }
}

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if ("keep" in old.dataset || (FIELDS.has(old.nodeName) && old.type !== "hidden")) return;
  copyAttributes(old, fresh);
  morphChildren(old, fresh);
}
