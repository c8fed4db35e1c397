/** Copying a tool's arguments, writing them as JSON, and reading changes to that JSON back. */

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

const MOST_LEVELS = 32;
const MOST_BYTES = 10_000_000;

/** A call's arguments cannot be judged. The message is a clause, and never quotes a value. */
export class BadArguments extends Error {
  /** What the tool would get with no gate, unless it could not be run then either. */
  runnable?: object;
}

/** Whether a value is a plain object. One from another realm, as under Jest, counts. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const parent = Object.getPrototypeOf(value);
  return parent === null || (Object.getPrototypeOf(parent) === null && "isPrototypeOf" in parent);
}

/** Copy a value deeply, reading each part once. Throws if JSON cannot show all of it. */
export function snapshot(whole: unknown): unknown {
  let room = MOST_BYTES;

  function copy(value: unknown, level: number): unknown {
    room -= 1 + (typeof value === "string" ? value.length : 0);
    if (room < 0) throw new BadArguments("its arguments are over 10 MB; send less in one call");
    if (level > MOST_LEVELS + 1) throw notJson(`a cycle, or over ${MOST_LEVELS} levels`);
    const item = (each: unknown) => copy(each, level + 1);
    // A key that is `undefined` is left out for the rules, and so for the tool too.
    const members = (entries: [unknown, unknown][]) =>
      entries.flatMap(([key, each]) =>
        each === undefined ? [] : [[name(item(key)), item(each)] as const],
      );

    if (typeof value !== "object" || value === null) return scalar(value);
    if (Array.isArray(value)) return Array.from(value, item);
    if (isRecord(value)) return Object.fromEntries(members(Object.entries(value)));
    if (isExactly(value, Set)) return new Set(Array.from(value, item));
    if (isExactly(value, Map)) return new Map(members([...value]));
    if (isExactly(value, URL)) return new URL(value.href);
    if (isExactly(value, Date) && !Number.isNaN(value.getTime())) return new Date(value);
    throw notJson(`this ${value.constructor?.name ?? "object"}`);
  }

  return copy(whole, 0);
}

/** Write a snapshot as JSON. */
export function toJson(value: unknown): Json {
  if (typeof value === "bigint") return Number(value);
  if (value instanceof Date || value instanceof URL) return value.toJSON();
  if (Array.isArray(value) || value instanceof Set) return Array.from(value, toJson);
  if (typeof value !== "object" || value === null) return value as Json;
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  return Object.fromEntries(entries.map(([key, each]) => [key, toJson(each)]));
}

/** Convert JSON to the types that `like` has. Gives `undefined` for a part of another kind. */
export function fromJson(like: unknown, written: Json): unknown {
  if (like === undefined || like === null) return written;
  if (kindOf(toJson(like)) !== kindOf(written)) return undefined;
  if (typeof like === "bigint") return Number.isInteger(written) ? BigInt(`${written}`) : undefined;
  if (like instanceof Date) return new Date(`${written}`);
  if (like instanceof URL) return URL.canParse(`${written}`) ? new URL(`${written}`) : undefined;
  if (typeof written !== "object" || written === null) return written;
  if (Array.isArray(written)) {
    // An edit may have moved or added items. A new one follows an old one of its kind.
    const old = [...(like as Iterable<unknown>)];
    const kept = new Map(old.map((each) => [JSON.stringify(toJson(each)), each]));
    const kinds = new Map(old.map((each) => [kindOf(toJson(each)), each]));
    const items = written.map((each) => {
      const text = JSON.stringify(each);
      if (kept.has(text)) return kept.get(text);
      return fromJson(kinds.get(kindOf(each)) ?? old[0], each);
    });
    return like instanceof Set ? new Set(items) : items;
  }
  const old = like instanceof Map ? like : new Map(Object.entries(like));
  const entries = Object.entries(written).map(([k, v]) => [k, fromJson(old.get(k), v)] as const);
  return like instanceof Map ? new Map(entries) : Object.fromEntries(entries);
}

/** Name a value's type as JSON Schema does. */
export function kindOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}

function isExactly<T>(value: object, type: new (...args: never[]) => T): value is T & object {
  return Object.getPrototypeOf(value) === type.prototype;
}

function scalar(value: unknown): unknown {
  switch (typeof value) {
    case "string":
      if (!value.isWellFormed()) throw notJson("half a surrogate pair");
      return value;
    case "number":
      if (!Number.isFinite(value)) throw notJson("a number that is not finite");
      return value === 0 ? 0 : value; // JSON writes -0 as 0.
    case "bigint":
      if (!Number.isSafeInteger(Number(value))) throw notJson("a bigint of over 53 bits");
      return value;
    default:
      if (value === null || typeof value === "boolean") return value;
      throw notJson(`a value of type ${typeof value}`);
  }
}

function name(key: unknown): string {
  if (typeof key !== "string") throw notJson("a key that is not a string");
  // Assigned anywhere by the tool, it would give an object fields that no rule saw.
  if (key === "__proto__") throw new BadArguments("its arguments have the key __proto__");
  return key;
}

function notJson(what: string): BadArguments {
  return new BadArguments(`its arguments hold ${what}, which JSON cannot show exactly`);
}
