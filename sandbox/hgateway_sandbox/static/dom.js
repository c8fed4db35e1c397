// Building and patching the DOM. Data only ever becomes text nodes or attribute values.

/** `h("p.note", {title: "x", onclick}, "text", child)`. Absent or false parts are skipped. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value === true) node.setAttribute(name, "");
    else if (value || value === 0) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const byId = (id) => document.getElementById(id);

let lastId = 0;
export const newId = () => `node-${++lastId}`;

const keys = new WeakMap();

/**
 * Make `parent` hold one node per [data, build] pair. A node whose data is unchanged stays where
 * it is, so it keeps its focus, its open menu and what is being typed in it.
 */
export function sync(parent, items) {
  const wanted = new Map(items.map(([data, build]) => [JSON.stringify(data), build]));
  for (const node of [...parent.children]) if (!wanted.has(keys.get(node))) node.remove();
  const kept = new Map([...parent.children].map((node) => [keys.get(node), node]));
  [...wanted].forEach(([key, build], index) => {
    const node = kept.get(key) ?? build();
    keys.set(node, key);
    if (parent.children[index] !== node) parent.insertBefore(node, parent.children[index] ?? null);
  });
}

/** Redraw, and leave `scroller` where it was. With `pad`, even if what it holds has shrunk. */
export function keepingScroll(scroller, redraw, { pad = false } = {}) {
  const top = scroller.scrollTop;
  redraw();
  scroller.style.removeProperty("--filler");
  const lost = top - (scroller.scrollHeight - scroller.clientHeight);
  if (pad && lost > 0) scroller.style.setProperty("--filler", `${Math.ceil(lost)}px`);
  scroller.scrollTop = top;
}

const ICONS = {
  hash: "M8 3 6 17M14 3l-2 14M3.5 7.5h14M2.5 12.5h14",
  lock: "M4.5 9h11v8h-11zM7 9V6a3 3 0 0 1 6 0v3",
  home: "M3 9.5 10 3l7 6.5M5 8v9h10V8M10 17v-4",
  menu: "M3 5h14M3 10h14M3 15h14",
  close: "m5 5 10 10M15 5 5 15",
  send: "M3 3.5 17.5 10 3 16.5 5.5 10zM5.5 10H11",
  eye: "M2 10c4-7 12-7 16 0-4 7-12 7-16 0zM10 8a2 2 0 1 0 0 4 2 2 0 0 0 0-4",
  reply: "M3 4h14v10H9l-4 3v-3H3z",
  more: "M4 9.3a.7.7 0 1 0 .01 0M10 9.3a.7.7 0 1 0 .01 0M16 9.3a.7.7 0 1 0 .01 0",
};

export function icon(name) {
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = create("svg");
  svg.setAttribute("viewBox", "0 0 20 20");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add("icon");
  svg.appendChild(create("path")).setAttribute("d", ICONS[name]);
  return svg;
}
