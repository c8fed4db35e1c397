// What a person has typed, ticked and filtered, kept in their browser until it is sent.
// The scripts share one scope, in the order that frame.html gives. Every page works without them.
"use strict";

const DRAFT_MS = 24 * 3600 * 1000;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const one = (selector, root = document) => root.querySelector(selector);
const parsed = (html) => new DOMParser().parseFromString(html, "text/html");
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** Reads and writes one JSON object. A browser may refuse storage, and then nothing is kept. */
function stored(storage, name) {
  const key = `hgateway ${name}`;
  const read = () => {
    try { return JSON.parse(window[storage].getItem(key)) ?? {}; } catch { return {}; }
  };
  const write = (value) => {
    try { window[storage].setItem(key, JSON.stringify(value)); } catch {}
  };
  const change = (edit) => {
    const value = read();
    edit(value);
    write(value);
  };
  return { read, write, change };
}

const user = document.body.dataset.user;
// A new sign-in opens in a new tab, so drafts belong to the browser, and the rest to the tab.
const drafts = stored("localStorage", "drafts");
const draftName = (form) => `${user} ${form.dataset.draft}`;
const lists = stored("sessionStorage", `lists ${user}`);
/** By request: the version that was ticked in a review, or "" if it was ticked in the inbox. */
const ticks = stored("sessionStorage", `ticks ${user}`);

const isPick = (box) => box.type === "checkbox" || box.type === "radio";
const valuesOf = (boxes) => boxes.filter((box) => !isPick(box) || box.checked).map((box) => box.value);
const fill = (boxes, values) => boxes.forEach((box, at) => (isPick(box) ? (box.checked = values.includes(box.value)) : (box.value = values[at])));

/** A form's boxes by name. A tick that says "I understand" is never given back. */
function boxesIn(form) {
  const boxes = {};
  for (const box of form.elements) {
    if (box.matches("[name]:not(button, [type=hidden], [name=ticked], .caution input)")) (boxes[box.name] ??= []).push(box);
  }
  return boxes;
}

function saveDraft(form, name) {
  const boxes = boxesIn(form)[name];
  if (!boxes || !form.dataset.draft) return;
  drafts.change((kept) => {
    kept[draftName(form)] = { at: Date.now(), values: { ...kept[draftName(form)]?.values, [name]: valuesOf(boxes) } };
  });
}

const discardDraft = (form) => drafts.change((kept) => delete kept[draftName(form)]);

/** Deletes the drafts that are a day old, and anyone else's once a person has signed in. */
function dropOldDrafts(kept) {
  for (const [name, { at }] of Object.entries(kept)) {
    if (Date.now() - at > DRAFT_MS || (user && !name.startsWith(`${user} `))) delete kept[name];
  }
}

/** Puts a draft back, and says so. In a reply to the form, the gateway has done that already. */
function restoreDraft(form, isReply) {
  const boxes = boxesIn(form);
  let isRestored = false;
  for (const [name, values] of Object.entries(drafts.read()[draftName(form)]?.values ?? {})) {
    if (!boxes[name]) continue;
    if (isReply) {
      saveDraft(form, name);
    } else if (JSON.stringify(values) !== JSON.stringify(valuesOf(boxes[name]))) {
      fill(boxes[name], values);
      isRestored = true;
    }
  }
  if (!isRestored) return;
  const note = made("p", { className: "banner warn", role: "status", textContent: "What you typed earlier is back, and not yet sent." });
  const discard = made("a", { href: location.pathname + location.search, textContent: "Discard it" });
  discard.onclick = () => discardDraft(form);
  note.append(discard);
  one(".heading").after(note);
}

/** Shows the warning of each request that has an edit in a draft, where the original is on show. */
function showUnsentEdits() {
  for (const note of all("[data-unsent-edit]")) {
    const names = Object.keys(drafts.read()[`${user} ${note.dataset.unsentEdit}`]?.values ?? {});
    note.hidden = names.every((name) => name === "reason" || name === "question");
  }
}

/** Adds to the address of a list the filter and the page that it was last seen with. */
function asLastSeen(address) {
  const url = new URL(address, location);
  url.search ||= lists.read()[url.pathname] ?? "";
  return url.href;
}

function remember(isReply) {
  drafts.change(dropOldDrafts);
  for (const form of all("[data-draft]")) restoreDraft(form, isReply);
  showUnsentEdits();
  for (const link of all("[data-discards]")) link.onclick = () => discardDraft(link.closest("form"));
  if (one("[role=search], .tabs")) lists.change((kept) => (kept[location.pathname] = location.search));
  for (const link of all("a.back")) link.href = asLastSeen(link.href);
}

document.addEventListener("input", ({ target }) => {
  if (!target.form) return;
  saveDraft(target.form, target.name);
  // A preview or a trial no longer shows what the form holds.
  const shown = target.matches("#reason, #question, .caution input") ? null : one("[data-stale]", target.form);
  shown?.classList.add("outdated");
  if (shown) one("input", shown)?.remove();
});
