// Local times, a request's news, rankings, searching and keys. It starts the other scripts too.
"use strict";

const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

function showTimes() {
  for (const time of all("time")) {
    const at = new Date(time.dateTime);
    const ahead = (at - Date.now()) / 1000;
    const [unit, size] = UNITS.find(([, seconds]) => Math.abs(ahead) >= seconds) ?? [];
    const near = unit ? relative.format(Math.round(ahead / size), unit) : ahead > 5 ? "in under a minute" : "just now";
    time.title = at.toLocaleString();
    time.textContent = time.dataset.style === "relative" ? near : exact.format(at);
  }
}

/** What a person is reading, and may be about to answer, is never swapped under them. */
function watchRequest(banner) {
  const turns = one("#turns");
  let shown = null;
  poll(banner, banner.dataset.watch, (html) => {
    if (html === null || html === shown) return;
    const news = one("#turns", parsed((shown = html)));
    turns.replaceChildren(...news.children);
    showTimes();
    if (news.dataset.version === turns.dataset.version) return;
    const isAtStake = one("#answer footer button, details[open], :popover-open") || all("textarea").some((box) => box.value);
    if (isAtStake) banner.hidden = false;
    else location.replace(one("a", banner).href);
  });
}

/** The boxes keep their order in the form, which is how the gateway knows which is which. */
function addRankButtons(list) {
  const boxes = all("input", list);
  const arrange = () => boxes.forEach((box) => (box.parentElement.style.order = box.value));
  for (const box of boxes) {
    for (const [arrow, word, step] of [["↑", "up", -1], ["↓", "down", 1]]) {
      const button = Object.assign(document.createElement("button"), { type: "button", className: "small", textContent: arrow });
      button.ariaLabel = `Move ${word} ${box.nextElementSibling.firstChild.textContent}`;
      button.onclick = () => {
        const other = boxes.find((each) => Number(each.value) === Number(box.value) + step);
        if (other) [other.value, box.value] = [box.value, other.value];
        arrange();
        box.dispatchEvent(new Event("input", { bubbles: true }));
      };
      box.parentElement.append(button);
    }
  }
  list.addEventListener("change", arrange);
  arrange();
}

function addUnevaluated(note, added) {
  one("p > span", note).textContent = note.dataset.unevaluated = Number(note.dataset.unevaluated) + Number(added.dataset.unevaluated);
  for (const row of all("li", added)) {
    const alike = all("li", note).filter((each) => each.dataset.why === row.dataset.why);
    if (alike.length < Number(note.dataset.most)) one("ul", note).append(row);
  }
}

/** A search comes in steps. This takes them until there is a page more of results. */
async function keepSearching(results) {
  const [rows, wanted] = [one("tbody", results), Number(results.dataset.search)];
  let enough = wanted;
  let isBusy = false;
  const more = () => one("[data-more]", results);
  async function search() {
    isBusy = true;
    while (more() && rows.children.length < enough) {
      more().textContent = "Searching…";
      const reply = await fetch(more().dataset.more).catch(() => null);
      if (!reply?.ok) {
        more().textContent = "The search was interrupted. Go on";
        break;
      }
      const step = parsed(await reply.text());
      rows.append(...all("tbody tr", step));
      one("footer", results).replaceWith(one("footer", step));
      const [note, added] = [results, step].map((root) => one("[data-unevaluated]", root));
      if (added && note) addUnevaluated(note, added);
      else if (added) results.prepend(added);
      const gap = one("[data-incomplete]", step);
      if (gap && !one("[data-incomplete]", results)) results.prepend(gap);
      showTimes();
    }
    isBusy = false;
    one(".empty", results).hidden = Boolean(more() || rows.children.length);
  }
  results.addEventListener("click", (event) => {
    if (event.target !== more()) return;
    event.preventDefault();
    enough = rows.children.length + wanted;
    if (!isBusy) search();
  });
  if (more()) search();
}

/** No key answers anything. */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || one("form:popover-open")) return;
  if (event.target.matches("textarea, select, input:not([type=checkbox])")) return;
  const rows = all(".request");
  const at = rows.indexOf(event.target.closest(".request"));
  const move = (step) => rows[Math.max(0, at + step)]?.querySelector("a").focus();
  const actions = { j: () => move(1), k: () => move(-1), x: () => rows[at]?.querySelector("input")?.click() };
  const target = all("[data-key]").find((each) => each.dataset.key === event.key);
  const action = target ? () => (target.matches("input") ? target.focus() : target.click()) : actions[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
}

/** Dates are picked in the zone that times are shown in, unless the address has named its own. */
function useLocalZone(box) {
  if (all("[type=date]").some((date) => date.value)) return;
  one("#zone-name").textContent = box.value = exact.resolvedOptions().timeZone;
}

/** Brings to life a page, or the reply to a form that has taken its place. */
function start(isReply) {
  remember(isReply);
  showTimes();
  showReviewTicks();
  all("[data-live]").forEach(keepInboxLive);
  all("[data-watch]").forEach(watchRequest);
  all("[data-search]").forEach(keepSearching);
  all("[name=zone]").forEach(useLocalZone);
  all(".options.rank").forEach(addRankButtons);
  one("[aria-invalid]")?.focus();
}

start(false);
setInterval(showTimes, 30_000);
document.addEventListener("keydown", onKey);
// A page from the browser's cache would have old ticks, and might be in the middle of sending.
window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
