// The live inbox, and the ticks that lead from it to a review.
"use strict";

const EVERY_MS = 4000;
const tickBoxes = () => all(".pick input");

/** Fetches `url` while `element` is in sight. `use` gets the text, or null if that failed. */
async function poll(element, url, use) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
    if (!element.isConnected) return;
    if (document.hidden) continue;
    const reply = await fetch(url).catch(() => null);
    use(reply?.ok ? await reply.text() : null);
    if (reply?.status === 403) return;
  }
}

function keepInboxLive(rows) {
  const light = one("#live");
  let [latest, shown] = [null, null];
  light.hidden = one(".keys").hidden = false;

  function redraw() {
    if (latest === shown) return;
    const isAimedAt = one(".request", rows) && (rows.matches(":hover") || matchMedia("(hover: none)").matches);
    if (isAimedAt) {
      updateInPlace(rows, parsed(latest));
    } else {
      const focused = document.activeElement.closest("#rows [id]")?.id;
      rows.innerHTML = shown = latest;
      document.getElementById(focused)?.focus({ preventScroll: true });
    }
    showTimes();
    showTicks();
  }

  poll(rows, rows.dataset.live, (html) => {
    light.classList.toggle("stale", html === null);
    light.textContent = html === null ? "Not updating" : "Live";
    latest = html ?? latest;
    redraw();
  });
  rows.addEventListener("change", ({ target }) => {
    const changed = target.id === "everything" ? all(".request:not(.gone) input") : [target];
    ticks.change((kept) => changed.forEach(({ value }) => (target.checked ? (kept[value] ??= "") : delete kept[value])));
    showTicks();
  });
  rows.addEventListener("click", ({ target }) => {
    if (target.id !== "untick") return;
    ticks.change((kept) => tickedElsewhere().forEach((id) => delete kept[id]));
    showTicks();
  });
  rows.addEventListener("formdata", ({ formData }) => tickedElsewhere().forEach((id) => formData.append("id", id)), true);
  showTicks();
}

/** Moves no row, since a pointer or a finger may be over one: new ones go last, and old ones fade. */
function updateInPlace(rows, news) {
  for (const row of all(".request", rows)) row.classList.toggle("gone", !news.getElementById(row.id));
  one("form .rows", rows).append(...all(".request", news).filter((row) => !document.getElementById(row.id)));
  one("form h2", rows).textContent = one("form h2", news)?.textContent ?? "0 waiting";
}

const tickedElsewhere = () => Object.keys(ticks.read()).filter((id) => !document.getElementById(`tick-${id}`));

function showTicks() {
  const [kept, button, everything, untick] = [ticks.read(), one("#review"), one("#everything"), one("#untick")];
  for (const box of tickBoxes()) box.checked = box.value in kept;
  if (!button) return;
  const [count, elsewhere] = [Object.keys(kept).length, tickedElsewhere().length];
  button.textContent = count ? `Review ${count} ticked…` : "Review ticked…";
  button.disabled = !count;
  untick.textContent = `Untick ${elsewhere} not listed`;
  untick.hidden = !elsewhere;
  everything.hidden = false;
  everything.checked = tickBoxes().every((box) => box.checked);
}

/** A tick comes back only if it was never taken off, and the request has not changed since. */
function showReviewTicks() {
  ticks.change((kept) => {
    for (const id of one("[data-left-out]")?.dataset.leftOut.split(" ") ?? []) delete kept[id];
    for (const box of all("[name=ticked]")) {
      const [id, version] = box.value.split(" ");
      // A box that the gateway ticked was ticked a moment ago, even if nothing could be kept.
      box.checked = id in kept ? ["", version].includes(kept[id]) : box.checked && isFirstSight();
      box.onchange = () => ticks.change((now) => (box.checked ? (now[id] = version) : delete now[id]));
      if (box.checked) kept[id] = version;
      else delete kept[id];
    }
  });
}

const isFirstSight = () => performance.getEntriesByType("navigation").every(({ type }) => type === "navigate");
