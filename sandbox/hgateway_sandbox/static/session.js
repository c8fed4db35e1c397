// The connection to the sandbox. The address bar says who is looking and where.

import { byId } from "./dom.js";

const PAGE = 50;

/** The latest of what the server says is on this person's screen. */
export let scene;

let socket;
let limit = PAGE;
let turn = 0;
let toastTimer;

export function route() {
  const query = new URLSearchParams(location.search);
  return {
    as: query.get("as") ?? sessionStorage.getItem("as") ?? "ana",
    in: query.get("in") ?? "ops",
    thread: query.get("thread"),
  };
}

export function address(changes) {
  const parts = Object.entries({ ...route(), thread: null, ...changes });
  return `/?${new URLSearchParams(parts.filter(([, value]) => value))}`;
}

export function go(changes) {
  history.pushState(null, "", address(changes));
  if (!("thread" in changes)) limit = PAGE;
  document.body.classList.remove("browsing");
  look();
}

export function showEarlier() {
  limit += PAGE;
  look();
}

function look() {
  sessionStorage.setItem("as", route().as);
  if (socket.readyState !== WebSocket.OPEN) return;
  socket.send(JSON.stringify({ ...route(), limit, turn: ++turn }));
}

export function connect(render) {
  socket = new WebSocket(`ws://${location.host}/page/live`);
  socket.onopen = window.onpopstate = look;
  socket.onmessage = ({ data }) => {
    const next = JSON.parse(data);
    // A scene that was on its way when the person moved shows the place they left.
    if (next.turn !== turn) return;
    scene = next;
    byId("offline").hidden = true;
    render();
  };
  socket.onclose = () => {
    byId("offline").hidden = false;
    setTimeout(() => connect(render), 1000);
  };
}

/** Do something as the current person. Resolves to {refused, failed}, each a reason or absent. */
export async function attempt(deed) {
  try {
    const body = JSON.stringify({ as: scene.me, ...deed });
    const { refused, failed } = await (await fetch("/page/do", { method: "POST", body })).json();
    return { refused, failed: failed && `${scene.app} did not answer properly: ${failed}.` };
  } catch {
    return { failed: "The sandbox is not running." };
  }
}

function complain(text) {
  // An open modal covers the toast, so it has a place of its own for trouble.
  const place = document.querySelector("dialog[open] .trouble") ?? byId("toast");
  Object.assign(place, { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), 6000);
}

/** The same, but shows any trouble. Resolves to whether there was none. */
export async function perform(deed) {
  const { refused, failed } = await attempt(deed);
  if (refused || failed) complain(refused ?? failed);
  return !refused && !failed;
}

export const personWithId = (id) => scene.people.find((person) => person.id === id);
