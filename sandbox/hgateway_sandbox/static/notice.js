// The hint that a private notice has landed out of sight. It is often the only reply to a click.

import { byId } from "./dom.js";
import { go, scene } from "./session.js";

const hint = byId("notice");
// By person, the time of the last notice that needs no hint.
const seen = new Map();
let sought = false;

const noticeNode = () => document.querySelector(`.ephemeral[data-ts="${scene.notice?.ts}"]`);

/** Whether its middle is on screen, with no thread or modal over it. */
function inSight(node) {
  const { left, top, width, height } = node.getBoundingClientRect();
  return node.contains(document.elementFromPoint(left + width / 2, top + height / 2));
}

export function drawNoticeHint() {
  const ts = scene.notice?.ts ?? "";
  const node = noticeNode();
  hint.hidden = true;
  if (sought) node?.scrollIntoView({ block: "center" });
  if (sought || !seen.has(scene.me) || (node && inSight(node))) seen.set(scene.me, ts);
  sought = false;
  hint.hidden = ts <= seen.get(scene.me);
}

hint.onclick = () => {
  sought = hint.hidden = true;
  go({ in: scene.notice.in, thread: scene.notice.thread });
};
document.addEventListener("scroll", () => hint.hidden || drawNoticeHint(), { capture: true });
