/** Filling in a JSON Schema's defaults and making its plain coercions, as a tool's server would. */

import { isDeepStrictEqual as same } from "node:util";
import type { Schema } from "./arguments.js";
import { isRecord, kindOf } from "./values.js";

/** The keywords that are read. The tool's server checks any others. */
export interface JsonSchema {
  $ref?: string;
  type?: string | string[];
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  minimum?: number;
  maximum?: number;
  required?: string[];
  properties?: Record<string, JsonSchema>;
  patternProperties?: object;
  additionalProperties?: JsonSchema | boolean;
  prefixItems?: JsonSchema[];
  items?: JsonSchema | JsonSchema[];
  allOf?: JsonSchema[];
  anyOf?: JsonSchema[];
  oneOf?: JsonSchema[];
}

const LITERAL = /^(true|false|-?(0|[1-9]\d{0,14})(\.\d+)?)$/;
const MOST_STEPS = 2_000_000;
const MOST_LEVELS = 200;

class Mismatch extends Error {
  constructor(
    readonly path: string[],
    message: string,
  ) {
    super(message);
  }
}

/** Make a validator of a JSON Schema. */
export function fromJsonSchema(root: JsonSchema): Schema {
  function validate(given: unknown) {
    try {
      return { value: new Conforming(root).value(given, root, [], 0) };
    } catch (error) {
      if (error instanceof Mismatch) return { issues: [error] };
      throw error;
    }
  }
  return { "~standard": { validate } };
}

/** One walk of a value. Alternatives and references can multiply the work, so it is bounded. */
class Conforming {
  #steps = 0;

  constructor(readonly root: JsonSchema) {}

  value(
    given: unknown,
    schema: JsonSchema,
    path: string[],
    level: number,
    coerces = true,
  ): unknown {
    if (++this.#steps > MOST_STEPS || level > MOST_LEVELS) {
      throw new RangeError("its schema is too involved to check");
    }
    const by = (value: unknown, part: JsonSchema, at = path, coercing = coerces) =>
      this.value(value, part, at, level + 1, coercing);

    let value = schema.$ref ? by(given, this.#resolved(schema.$ref, path)) : given;
    for (const part of schema.allOf ?? []) value = by(value, part);
    const choices = schema.anyOf ?? schema.oneOf;
    if (choices) {
      // "7" stays text if any alternative takes text.
      const ways = coerces ? [false, true] : [false];
      value = firstFit(
        ways.flatMap((way) => choices.map((c) => () => by(value, c, path, way))),
        path,
      );
    }
    value = checked(value, schema, path, coerces);

    if (Array.isArray(value)) {
      const [first, rest] = Array.isArray(schema.items)
        ? [schema.items]
        : [schema.prefixItems, schema.items];
      return value.map((each, n) => by(each, first?.[n] ?? rest ?? {}, [...path, `${n}`]));
    }
    if (!isRecord(value)) return value;
    const members = new Map(Object.entries(value));
    const parts = new Map(Object.entries(schema.properties ?? {}));
    for (const [name, part] of parts) {
      const fallback = part.default ?? (part.$ref ? this.#resolved(part.$ref, path).default : null);
      // Sent on, a null default would erase a field.
      if (!members.has(name) && (fallback ?? null) !== null) members.set(name, fallback);
    }
    const missing = schema.required?.find((name) => !members.has(name));
    if (missing !== undefined) throw new Mismatch([...path, missing], "is required");
    const others = schema.patternProperties ? true : (schema.additionalProperties ?? true);
    return Object.fromEntries(
      Array.from(members, ([name, each]) => {
        const part = parts.get(name) ?? others;
        if (part === false) throw new Mismatch([...path, name], "is not expected");
        return [name, part === true ? each : by(each, part, [...path, name])];
      }),
    );
  }

  #resolved(reference: string, path: string[]): JsonSchema {
    const [start, ...steps] = reference.split("/");
    let found: unknown = start === "#" ? this.root : undefined;
    for (const step of steps) {
      const key = decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~");
      found = (found as Record<string, unknown> | undefined)?.[key];
    }
    if (!isRecord(found)) throw new Mismatch(path, `its schema lacks ${reference}`);
    return found;
  }
}

function firstFit(attempts: (() => unknown)[], path: string[]): unknown {
  for (const attempt of attempts) {
    try {
      return attempt();
    } catch (error) {
      if (!(error instanceof Mismatch)) throw error;
    }
  }
  throw new Mismatch(path, "fits none of its alternatives");
}

function checked(given: unknown, schema: JsonSchema, path: string[], coerces: boolean): unknown {
  const types = [schema.type ?? []].flat();
  const fits = (value: unknown) =>
    types.length === 0 ||
    types.includes(kindOf(value)) ||
    (types.includes("integer") && Number.isInteger(value));
  const isQuoted = coerces && !fits(given) && typeof given === "string" && LITERAL.test(given);
  const value: unknown = isQuoted ? JSON.parse(given) : given;
  if (!fits(value)) throw new Mismatch(path, `must be of type ${types.join(" or ")}`);
  const listed = schema.const === undefined ? schema.enum : [schema.const];
  if (listed && !listed.some((each) => same(each, value))) {
    throw new Mismatch(path, `must be one of ${JSON.stringify(listed)}`);
  }
  const { minimum = -Infinity, maximum = Infinity } = schema;
  if (typeof value === "number" && (value < minimum || value > maximum)) {
    throw new Mismatch(path, `must be from ${minimum} to ${maximum}`);
  }
  return value;
}
