// @ts-check
// Keeps the page current. It changes only the nodes that differ, so the reader keeps their scroll
// position, focus, selection and open folds. Without it, the pages work all the same.
"use strict";

const EVERY_MS = 2000;
let paused = false;

/** @param {string} text */
function say(text) {
  const notice = document.getElementById("notice");
  if (notice && notice.textContent !== text) notice.textContent = text;
}

/** @param {Node} node */
const key = (node) => node.nodeName + (node instanceof Element ? `#${node.id}` : "");

/** @param {Element} log */
const isAtItsEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 8;

/** @param {Node} old @param {Node} fresh */
function update(old, fresh) {
  if (old instanceof Text && fresh instanceof Text) {
    // A log grows at its end, and appending keeps what is selected in it.
    if (!fresh.data.startsWith(old.data)) old.data = fresh.data;
    else if (fresh.length > old.length) old.appendData(fresh.data.slice(old.length));
    return;
  }
  if (!(old instanceof Element && fresh instanceof Element)) return;
  if (old.hasAttribute("data-own") || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const follows = old.hasAttribute("data-follow") && isAtItsEnd(old);
  updateChildren(old, fresh);
  if (follows) old.scrollTop = old.scrollHeight;
}

/** @param {Element} old @param {Element} fresh */
function updateChildren(old, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of old.childNodes) {
    const alike = spare.get(key(node));
    if (alike) alike.push(node);
    else spare.set(key(node), [node]);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const kept = spare.get(key(node))?.shift();
    if (kept) update(kept, node);
    return kept ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  wanted.forEach((node, position) => {
    if (old.childNodes[position] !== node) old.insertBefore(node, old.childNodes[position] ?? null);
  });
}

async function refresh() {
  // A token that was typed into the address may not be passed to fetch.
  const address = location.origin + location.pathname + location.search;
  const reply = await fetch(address, { signal: AbortSignal.timeout(30000) });
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!fresh.getElementById("main")) throw new Error(`HTTP ${reply.status}`);
  if (paused) return;
  const focused = document.activeElement;
  const known = new Set(document.querySelectorAll("[data-follow]"));
  update(document.body, fresh.body);
  follow(known);
  if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
  document.title = fresh.title;
}

/** Scrolls each log that is new to its end. @param {Set<Element>} known */
function follow(known) {
  for (const log of document.querySelectorAll("[data-follow]")) {
    if (!known.has(log)) log.scrollTop = log.scrollHeight;
  }
}

async function keepCurrent() {
  let last = new Date();
  for (;;) {
    await new Promise((wake) => setTimeout(wake, EVERY_MS));
    if (paused || document.hidden) continue;
    try {
      await refresh();
      last = new Date();
      if (!paused) say("");
    } catch {
      say(`ringctl does not answer. This is the page of ${last.toLocaleTimeString()}.`);
    }
  }
}

document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  if (target.id === "pause") {
    paused = !paused;
    target.textContent = paused ? "Resume updates" : "Pause updates";
    say(paused ? "Updates are paused." : "");
  } else if (target.classList.contains("copy") && target.previousElementSibling) {
    const command = target.previousElementSibling;
    getSelection()?.selectAllChildren(command);
    // Over plain HTTP a browser has no clipboard, and the command is left selected.
    await navigator.clipboard?.writeText(command.textContent ?? "");
    target.textContent = navigator.clipboard ? "Copied" : "Selected";
  }
});

document.documentElement.classList.add("live");
follow(new Set());
keepCurrent();
