/**
 * Runs turns of the gate's table of cases. Each line of input is a turn, and each line of output is
 * what its model was told. SIGUSR2 aborts the turn.
 */

import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { jsonSchema, type ToolSet, tool } from "ai";
import { CallDenied, guard } from "hgateway-agent";
import { gated } from "hgateway-agent/ai";
import { z } from "zod";
import { type Calls, converse } from "./model.js";

interface Turn {
  front: string;
  calls: Calls;
  nested: boolean;
  schemas: Record<string, object>;
  environment: Record<string, string>;
}

const text = z.string();
const integer = z.coerce.number().int();
const flag = z.union([z.boolean(), z.stringbool()]).default(true);
const ticket = z.object({
  title: text,
  id: text.default(() => randomUUID()),
  watchers: z.array(text).default(["everyone"]),
});
const SCHEMAS: Record<string, z.ZodType<object>> = {
  close: z.object({ account: integer }),
  push: z.object({ branch: text, force: flag }),
  rebuild: z.object({ options: z.object({ region: text, wipe: flag }) }),
  update: z.object({
    user: text,
    patch: z.object({ name: text.nullish(), email: text.nullish() }),
  }),
  file: z.object({ queue: text, ticket }),
  deploy: z.object({ stage: text.transform((name) => (name === "Production" ? "prod" : name)) }),
  charge: z.object({ amount: integer.transform((euros) => euros * 100), memo: text }),
  refund: z.object({ amount: integer.max(5000) }),
  write: z.object({ path: text, text }),
  tag: z.object({ labels: z.array(text).transform((labels) => new Set(labels)) }),
  reload: z.object({}),
};

/** Make a tool that notes its arguments. The table takes a null for a field that was left out. */
function noting(name: string) {
  return (args: object) => {
    const line = JSON.stringify([name, args], (key, value) =>
      key === "labels" ? [...value].sort() : (value ?? undefined),
    );
    appendFileSync(process.env.GATE_TABLE_LOG ?? "", `${line}\n`);
    return `${name} is done`;
  };
}

async function take({ front, calls, nested, schemas }: Turn, signal: AbortSignal) {
  if (front === "guard") {
    const told = calls.map(([name, args]) =>
      guard(name, noting(name), { schema: SCHEMAS[name] as z.ZodType<object> })(args, {
        signal,
      }).catch((error) => {
        if (error instanceof CallDenied) return error.message;
        throw error;
      }),
    );
    return Promise.all(told);
  }
  const tools: ToolSet = {};
  for (const [name, schema] of Object.entries(SCHEMAS)) {
    const inputSchema = front === "json-schema" ? jsonSchema<object>(schemas[name] ?? {}) : schema;
    tools[name] = tool({ inputSchema, execute: noting(name) });
  }
  const work = () => converse(gated(tools), [calls], { signal, isSeven: front === "ai7" });
  if (!nested) return work();
  let told: string[] = [];
  const execute = async () => {
    told = await work();
  };
  await converse(gated({ delegate: tool({ inputSchema: z.object({}), execute }) }), [
    [["delegate", {}]],
  ]);
  return told;
}

let running = new AbortController();
process.on("SIGUSR2", () => running.abort());
for await (const line of createInterface({ input: process.stdin })) {
  const turn: Turn = JSON.parse(line);
  Object.assign(process.env, turn.environment);
  running = new AbortController();
  console.log(JSON.stringify(await take(turn, running.signal).catch((error) => [`${error}`])));
}
