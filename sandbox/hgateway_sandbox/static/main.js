// Puts each scene on the page.

import { viewBlocks } from "./blocks.js";
import { byId, h, icon, keepingScroll, sync } from "./dom.js";
import { avatar, composer, drawMessages } from "./messages.js";
import { drawModal } from "./modal.js";
import { drawNoticeHint } from "./notice.js";
import { connect, go, perform, scene, showEarlier } from "./session.js";
import { channelIcon, drawSidebar, placeLink } from "./sidebar.js";

let lastPlace;
let lastThread;

function drawHeader(inApp) {
  const { name, members, shared } = scene.channel;
  const picture = inApp ? avatar({ bot: true }) : channelIcon(scene.channel);
  const about = `${members} members${shared ? " · shared with another organisation" : ""}`;
  byId("title").replaceChildren(picture, inApp ? scene.app : name);
  byId("about").textContent = inApp ? "" : about;
  byId("tabs").hidden = !inApp;
  sync(byId("tabs"), inApp ? [placeLink("home", "Home"), placeLink("dm", "Messages")] : []);
  document.title = `${inApp ? scene.app : `#${name}`} · Sandbox`;
}

function drawConversation(inApp, moved) {
  const name = inApp ? scene.app : `#${scene.channel.name}`;
  const welcome = inApp
    ? `What ${scene.app} sends to you alone appears here.`
    : `This is the start of ${name}. What ${scene.app} posts here appears as it happens.`;
  const intro = () =>
    scene.earlier
      ? h("button.button", { onclick: showEarlier }, "Show earlier messages")
      : h("div", {}, h("strong", {}, name), h("p", {}, welcome));
  sync(byId("intro"), [[[name, scene.earlier], intro]]);
  sync(byId("composer"), [[[scene.me, name], () => composer(`Message ${name}`)]]);
  drawMessages(byId("messages"), byId("conversation"), scene.messages, { moved });
}

function drawHome(moved) {
  const empty = ["empty", () => h("p.quiet", {}, `${scene.app} has put nothing here yet.`)];
  const home = byId("home");
  if (moved) home.scrollTop = 0;
  keepingScroll(home, () => sync(home, scene.home ? viewBlocks(scene.home) : [empty]), { pad: true });
}

function drawThread() {
  const ts = scene.thread?.[0].ts;
  const replies = byId("replies");
  byId("thread").hidden = !ts;
  sync(byId("thread-composer"), ts ? [[ts, () => composer("Reply", ts)]] : []);
  drawMessages(replies, replies, scene.thread ?? [], { inThread: true, moved: ts !== lastThread });
  lastThread = ts;
}

function render() {
  const atHome = scene.place === "home";
  const inApp = atHome || scene.place === "dm";
  const place = `${scene.me} ${scene.place}`;
  const moved = place !== lastPlace;
  lastPlace = place;
  if (moved && atHome) perform({ do: "visit", tab: "home" });

  byId("home").hidden = !atHome;
  byId("conversation").hidden = byId("composer").hidden = atHome;
  drawSidebar();
  drawHeader(inApp);
  drawThread();
  if (atHome) drawHome(moved);
  else drawConversation(inApp, moved);
  drawModal();
  drawNoticeHint();
}

byId("open-sidebar").append(icon("menu"));
byId("open-sidebar").onclick = () => document.body.classList.add("browsing");
byId("scrim").onclick = () => document.body.classList.remove("browsing");
byId("close-thread").append(icon("close"));
byId("close-thread").onclick = () => go({ thread: null });
byId("person").onchange = ({ target }) => go({ as: target.value });
connect(render);
