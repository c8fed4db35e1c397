// Comforts only. Every page reads, and every form sends, without this.

const EVERY_MS = 4000;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const one = (selector, root = document) => root.querySelector(selector);
const parsed = (html) => new DOMParser().parseFromString(html, "text/html");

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

/** Fetches `url` while the page is in sight. `use` gets the text, or null if that failed. */
async function poll(url, use) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
    if (document.hidden) continue;
    const reply = await fetch(url).catch(() => null);
    use(reply?.ok ? await reply.text() : null);
    if (reply?.status === 401 || reply?.status === 403) return;
  }
}

function keepInboxLive(rows) {
  const light = one("#live");
  let shown = null;
  light.hidden = one(".keys").hidden = false;
  poll(rows.dataset.live, (html) => {
    light.classList.toggle("stale", html === null);
    light.textContent = html === null ? "Not updating" : "Live";
    if (html === null || html === shown) return;
    const ticked = new Set(all("[name=id]:checked", rows).map((box) => box.value));
    const focused = document.activeElement.closest("#rows [id]")?.id;
    rows.innerHTML = shown = html;
    for (const box of all("[name=id]", rows)) box.checked = ticked.has(box.value);
    document.getElementById(focused)?.focus({ preventScroll: true });
    showTimes();
    countTicks();
  });
  rows.addEventListener("change", ({ target }) => {
    if (target.id === "everything") for (const box of all("[name=id]")) box.checked = target.checked;
    countTicks();
  });
  countTicks();
}

function countTicks() {
  const [button, everything] = [one("#review"), one("#everything")];
  if (!button) return;
  const [count, most] = [all("[name=id]:checked").length, all("[name=id]").length];
  button.textContent = count ? `Review ${count} ticked…` : "Review ticked…";
  button.disabled = !count;
  everything.hidden = false;
  everything.checked = count > 0 && count === most;
}

/** A page that comes back, from the browser's cache or by sending its form again, has no ticks. */
function clearOldTicks({ persisted }) {
  const isRepeat = performance.getEntriesByType("navigation").some(({ type }) => type !== "navigate");
  if (!persisted && !isRepeat) return;
  for (const box of all(".pick input, .reviewed [name=ticked], .caution input")) box.checked = false;
  countTicks();
}

/** What a person is reading, and may be about to answer, is never swapped under them. */
function watchRequest(banner) {
  const turns = one("#turns");
  let shown = null;
  poll(banner.dataset.watch, (html) => {
    if (html === null || html === shown) return;
    const news = one("#turns", parsed((shown = html)));
    turns.replaceChildren(...news.children);
    showTimes();
    if (news.dataset.version === turns.dataset.version) return;
    const isAtStake = one("#answer footer button, details[open]") || all("textarea").some((box) => box.value);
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
      };
      box.parentElement.append(button);
    }
  }
  list.addEventListener("change", arrange);
  arrange();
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
      if (added && note) one("span", note).textContent = note.dataset.unevaluated = Number(note.dataset.unevaluated) + Number(added.dataset.unevaluated);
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
  if (event.ctrlKey || event.metaKey || event.altKey) return;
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

showTimes();
setInterval(showTimes, 30_000);
document.addEventListener("keydown", onKey);
window.addEventListener("pageshow", clearOldTicks);
all("[data-live]").forEach(keepInboxLive);
all("[data-watch]").forEach(watchRequest);
all("[data-search]").forEach(keepSearching);
all(".options.rank").forEach(addRankButtons);
one("[aria-invalid]")?.focus();
