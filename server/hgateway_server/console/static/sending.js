// Sends each form once, and leaves the page as it is if that fails.
"use strict";

const DOUBLE_CLICK_MS = 500;
const PATIENCE_MS = 60_000;
const NO_REPLY = "The gateway did not reply, so this may not have arrived. It is safe to press the button again.";
const WITHOUT_EDIT = "You have an edit that is not sent. Answer for the original, without your edit?";
const lastClick = stored("sessionStorage", "click");
/** The click that led to what is now on the screen. */
let leadingClick = lastClick.read();
let isSending = false;
/** The boxes that were changed while the reply to a form was on its way. */
const typedMeanwhile = new Set();

/** The second half of a double click must not press what the first has brought under the pointer. */
function ignoreSecondClick(event) {
  const { detail, screenX: x, screenY: y } = event;
  if (!detail || !event.target.closest("a, button, label, [type=checkbox]")) return;
  const isInPlace = Math.hypot(x - leadingClick.x, y - leadingClick.y) < 5;
  const isSoon = detail > 1 || Math.abs(Date.now() - leadingClick.at) < DOUBLE_CLICK_MS;
  if (isInPlace && isSoon && !event.target.matches("#next, #previous")) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    leadingClick = event.target.matches("[popovertarget]") ? { x, y, at: Date.now() } : {};
    lastClick.write({ x, y, at: Date.now() });
  }
}

function showFailure(words) {
  const banner = made("p", { id: "failure", className: "banner bad floating", role: "alert", popover: "manual", textContent: words });
  banner.onclick = () => banner.remove();
  document.body.append(banner);
  banner.showPopover();
}

/** Posts a form. If the same person has signed in anew, it goes again with their new token. */
async function post(url, body) {
  const [headers, signal] = [{ "X-Requested-With": "fetch" }, AbortSignal.timeout(PATIENCE_MS)];
  const reply = await fetch(url, { method: "POST", body, headers, signal });
  const page = parsed(await reply.text());
  const { user: replyFor, csrf } = page.body.dataset;
  if (reply.status !== 403 || !user || replyFor !== user || csrf === body.get("csrf")) return { reply, page };
  body.set("csrf", csrf);
  return post(url, body);
}

function forgetSent(form) {
  discardDraft(form);
  ticks.change((kept) => delete kept[form.dataset.draft?.split(" ")[0]]);
  if (form.matches("[data-review]")) ticks.change((kept) => all("[name=id]", form).forEach(({ value }) => delete kept[value]));
}

/** Copies what was typed meanwhile into the reply, if that asks the same. */
function keepTyping(form) {
  const replacement = all("form").find((each) => each.getAttribute("action") === form.getAttribute("action"));
  if (!replacement || replacement.dataset.draft !== form.dataset.draft) return;
  // The reply has the ticks as they were sent, which would undo taking one off.
  for (const box of all(":checked[type=checkbox]", replacement)) {
    box.checked = all(":checked", form).some(({ name, value }) => name === box.name && value === box.value);
  }
  const [before, after] = [boxesIn(form), boxesIn(replacement)];
  for (const { name } of typedMeanwhile) {
    if (!before[name] || !after[name]) continue;
    fill(after[name], valuesOf(before[name]));
    after[name][0].dispatchEvent(new Event("input", { bubbles: true }));
  }
}

function showReply(form, page, anchor) {
  one("main").replaceWith(one("main", page));
  keepTyping(form);
  leadingClick = lastClick.read();
  start(true);
  const news = one("[aria-invalid]") ?? one("main [role=alert]") ?? document.getElementById(anchor);
  (news ?? document.body).scrollIntoView({ block: news ? "nearest" : "start" });
}

/** Whether the form answers for a request whose edit is still a draft, perhaps in another tab. */
function passesOverEdit(form) {
  showUnsentEdits();
  return all("[data-unsent-edit]:not([hidden])", form).some((note) => !note.closest(".reviewed:not(:has(:checked))"));
}

async function send(event) {
  const { target: form, submitter } = event;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (isSending) return;
  if (!submitter?.formNoValidate && passesOverEdit(form) && !confirm(WITHOUT_EDIT)) return;
  isSending = form.ariaBusy = true;
  typedMeanwhile.clear();
  one("#failure")?.remove();
  // Whatever the reply: the sign-in may have ended already, and the person is about to walk away.
  if (form.matches("[data-forgets]")) [drafts, ticks, lists].forEach((each) => each.write({}));
  const url = new URL(submitter?.getAttribute("formaction") ?? form.getAttribute("action"), location);
  const { reply, page } = await post(url, new URLSearchParams(new FormData(form, submitter))).catch(() => ({}));
  if (reply?.status === 204) {
    forgetSent(form);
    return location.assign(asLastSeen(reply.headers.get("Location")));
  }
  [isSending, form.ariaBusy] = [false, null];
  const failure = page && one("main#main", page) ? one("[data-failure]", page)?.dataset.failure : NO_REPLY;
  if (failure) return showFailure(failure);
  if (one("[data-done]", page)) forgetSent(form);
  showReply(form, page, url.hash.slice(1));
}

document.addEventListener("click", ignoreSecondClick, true);
document.addEventListener("input", ({ target }) => {
  leadingClick = {};
  typedMeanwhile.add(target);
});
document.addEventListener("submit", send);
