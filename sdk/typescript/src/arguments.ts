/** Normalising a call's arguments once, so that the same values are judged, shown and run. */

import { isDeepStrictEqual as same } from "node:util";
import type { Json, JsonObject } from "./values.js";
import { BadArguments, fromJson, isRecord, snapshot, toJson } from "./values.js";

type Issue = {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
};
type Checked<T> =
  { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** A Standard Schema, such as one of Zod, Valibot or ArkType. */
export interface Schema<Output = unknown, Input = unknown> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Checked<Output> | Promise<Checked<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
  };
}

type Values = Record<string, unknown>;

const MOST_ISSUES = 5;

/** A call's arguments: `shown` is what the gateway gets, and `approved` what the tool gets. */
export class Arguments {
  readonly shown: JsonObject;
  readonly #values: Values;
  readonly #schema: Schema | undefined;
  readonly #given: Values;

  /** `given` is what the `schema` made `values` from, where that is known. */
  constructor(values: unknown, schema?: Schema, given?: unknown) {
    try {
      this.#values = copied(values);
    } catch (error) {
      if (error instanceof BadArguments && isRecord(values)) error.runnable = values;
      throw error;
    }
    this.shown = toJson(this.#values) as JsonObject;
    this.#schema = schema;
    this.#given = isRecord(given) ? given : this.shown;
  }

  /** Run a schema on what the model gave, and take its output. */
  static async validated(given: unknown, schema: Schema): Promise<Arguments> {
    return new Arguments(
      await validate(schema, given, "its arguments are not valid"),
      schema,
      given,
    );
  }

  /** Build the tool's arguments from those of an `allow`. It must take each edit as written. */
  async approved(allowed: unknown): Promise<Values> {
    const names = Object.keys(this.shown).sort();
    if (!isRecord(allowed) || !same(Object.keys(allowed).sort(), names)) {
      throw new BadArguments("the gateway allowed other arguments than it was asked about");
    }
    const written = Object.entries(copied(allowed) as JsonObject);
    const edits = written.filter(([name, value]) => !same(value, this.shown[name]));
    if (edits.length === 0) return this.#values;

    const typed = this.#schema
      ? await this.#revalidated(this.#schema, Object.fromEntries(edits))
      : copied(Object.fromEntries(edits.map(([k, v]) => [k, fromJson(this.#values[k], v)])));
    const values = { ...this.#values };
    for (const [name, edit] of edits) {
      if (!same(toJson(typed[name]), edit) || hasRounded(edit)) {
        throw new BadArguments(`the tool cannot take a person's edit of ${name} as it was written`);
      }
      values[name] = typed[name];
    }
    return values;
  }

  async #revalidated(schema: Schema, edits: JsonObject): Promise<Values> {
    const run = async (changes: JsonObject) =>
      copied(
        await validate(schema, { ...this.#given, ...changes }, "a person's edit is not valid"),
      );
    const [after, before, again] = [await run(edits), await run({}), await run({})];
    // A value that differs every time is a fresh default. Any other follows from the edit.
    const derived = Object.keys({ ...before, ...after }).find(
      (k) => !Object.hasOwn(edits, k) && !same(after[k], before[k]) && same(before[k], again[k]),
    );
    if (derived) throw new BadArguments(`a person's edit would also change ${derived}, unapproved`);
    return after;
  }
}

function copied(values: unknown): Values {
  if (!isRecord(values)) throw new BadArguments("its arguments are not a plain object");
  return snapshot(values) as Values;
}

async function validate(schema: Schema, given: unknown, failure: string): Promise<unknown> {
  const checked = await schema["~standard"].validate(given);
  if (!checked.issues) return checked.value;
  const causes = checked.issues.slice(0, MOST_ISSUES).map(({ path = [], message }) => {
    const place = path.map((step) => String(typeof step === "object" ? step.key : step)).join(".");
    return place ? `${place}: ${message}` : message;
  });
  throw new BadArguments(`${failure} (${causes.join("; ")})`);
}

/** Whether `JSON.parse` may have dropped digits of a number that a person typed. */
function hasRounded(value: Json): boolean {
  if (typeof value === "number") return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return typeof value === "object" && value !== null && Object.values(value).some(hasRounded);
}
