// The list of conversations, and the switch between people.

import { byId, h, icon, sync } from "./dom.js";
import { avatar } from "./messages.js";
import { address, go, scene } from "./session.js";

export const channelIcon = (channel) => icon(channel.private ? "lock" : "hash");

/** A link to a place, in the form that `sync` takes. */
export function placeLink(place, name, { picture, unread = 0 } = {}) {
  const current = place === scene.place;
  const onclick = (event) => {
    if (event.metaKey || event.ctrlKey) return;
    event.preventDefault();
    go({ in: place });
  };
  const build = () =>
    h(
      unread ? "a.place.unread" : "a.place",
      { href: address({ in: place }), "aria-current": current && "page", onclick },
      picture,
      h("span.name", {}, name),
      unread && h("span.badge", { "aria-label": `${unread} unread` }, String(unread)),
    );
  return [[scene.me, place, current, unread], build];
}

const heading = (text) => [text, () => h("h2", {}, text)];

function personOption({ name, displayName, role, unread }) {
  const notes = [role, unread && name !== scene.me && `${unread} unread`].filter(Boolean);
  const text = notes.length ? `${displayName} (${notes.join(", ")})` : displayName;
  return [[name, text], () => h("option", { value: name }, text)];
}

export function drawSidebar() {
  sync(byId("places"), [
    placeLink("home", "Home", { picture: icon("home") }),
    heading("Channels"),
    ...scene.channels.map((channel) =>
      placeLink(channel.place, channel.name, { ...channel, picture: channelIcon(channel) }),
    ),
    heading("Direct messages"),
    placeLink("dm", scene.app, { ...scene.direct, picture: avatar({ bot: true }) }),
  ]);

  const people = scene.people.filter((person) => !person.bot && !person.deleted);
  const me = scene.people.filter((person) => person.name === scene.me);
  sync(byId("person"), people.map(personOption));
  byId("person").value = scene.me;
  sync(byId("my-avatar"), me.map((person) => [person.id, () => avatar(person)]));
}
