/** What needs replies that a real gateway never gives, or none. The rest is tested from Python. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { beforeEach, type TestContext, test } from "node:test";
import { inspect } from "node:util";
import { jsonSchema, type ModelMessage, tool } from "ai";
import { CallDenied, gate, guard, type Schema, session } from "hgateway-agent";
import { gated } from "hgateway-agent/ai";
import { z } from "zod";
import { converse } from "./model.js";

const KEY = "the-agents-key";
type Body = Record<string, unknown>;
/** Gives the reply's JSON or its status, or nothing if it has dealt with the response itself. */
type Replier = (body: Body, response: ServerResponse, path: string) => object | number | undefined;

const allowing =
  (edits = {}, more = {}): Replier =>
  (body) => ({ id: "c", verdict: "allow", args: { ...(body.args as object), ...edits }, ...more });

async function serve(t: TestContext, reply: Replier) {
  const seen: (Body & { path: string })[] = [];
  const server = createServer(async (request, response) => {
    const body = (await json(request).catch(() => ({}))) as Body;
    const path = `${request.url}`.replace("/api/v1/sdk", "");
    seen.push({ ...body, path });
    const given = reply(body, response, path);
    if (typeof given === "number") response.writeHead(given).end();
    else if (given) response.end(JSON.stringify(given));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  t.after(close);
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  process.env.HGATEWAY_URL = url;
  return { seen, url, close };
}

async function outcome(args: object = {}, schema?: Schema<object>) {
  const verdict = await (schema ? gate("pay", args, { schema }) : gate("pay", args));
  return verdict.allowed ? verdict.args : verdict.code;
}

beforeEach(() => {
  process.env.HGATEWAY_AGENT_API_KEY = KEY;
  process.env.HGATEWAY_TIMEOUT_SECONDS = "10";
  process.env.HGATEWAY_ON_OUTAGE = "deny";
});

test("what JSON would lose or change is refused unasked", async (t) => {
  const { seen } = await serve(t, allowing());
  const cycle: Body = {};
  cycle.self = cycle;
  const values = [
    ...[NaN, Infinity, 2n ** 53n, "\ud800", Symbol(), [undefined], new Array(1), cycle, /a/],
    ...[new Date(NaN), new Map([[1, 1]]), new (class extends Date {})(), Buffer.from("a")],
    ...[{ toJSON: () => 1 }, JSON.parse('{"__proto__": {}}'), Object.create({ force: true })],
    ...[new Number(1), "x".repeat(10_000_001)],
  ];
  for (const value of values) assert.equal(await outcome({ value }), "invalid", inspect(value));
  assert.equal(await outcome([]), "invalid");
  for (const { args, invalid } of seen) assert.deepEqual([args, typeof invalid], [{}, "string"]);
});

test("the tool gets a copy of what was judged, with its types", async (t) => {
  const { seen } = await serve(t, allowing());
  const rich = () => ({ at: new Date(0), n: 5n, set: new Set(["a"]), map: new Map([["k", [1]]]) });
  let reads = 0;
  const args = {
    ...rich(),
    gone: undefined,
    get sum() {
      return ++reads;
    },
  };
  const asked = outcome(args);
  args.at.setTime(9);
  args.map.get("k")?.push(2);
  assert.deepEqual(await asked, { ...rich(), sum: 1 });
  assert.deepEqual(seen[0]?.args, {
    at: "1970-01-01T00:00:00.000Z",
    n: 5,
    set: ["a"],
    map: { k: [1] },
    sum: 1,
  });
});

test("an edit is applied as it was written, or the call is refused", async (t) => {
  const derived = z.object({ v: z.number() }).transform(({ v }) => ({ v, total: 2 * v }));
  const cases: [unknown, unknown, unknown, Schema<object>?][] = [
    [new Date(0), "2030-01-01T00:00:00.000Z", { v: new Date("2030-01-01") }],
    [new Set([1n]), [2, 1], { v: new Set([2n, 1n]) }],
    [["a", new Date(0)], ["a"], { v: ["a"] }],
    [[new Date(0), "a"], ["a"], { v: ["a"] }],
    [new Date(0), "soon", "invalid"],
    [new Set([1]), [2, 2], "invalid"],
    [1, "2", "invalid"],
    [1, 2 ** 60, "invalid"],
    [{}, JSON.parse('{"__proto__": {"force": true}}'), "invalid"],
    [1, 5, { v: 5 }, z.object({ v: z.number().max(5) })],
    [1, 6, "invalid", z.object({ v: z.number().max(5) })],
    [1, 2, "invalid", z.object({ v: z.number().transform((v) => 100 * v) })],
    [1, 2, "invalid", derived],
  ];
  for (const [v, edit, expected, schema] of cases) {
    const { seen } = await serve(t, allowing({ v: edit }));
    assert.deepEqual(await outcome({ v }, schema), expected, inspect([v, edit]));
    assert.equal(seen[1]?.ok, expected === "invalid" ? false : undefined);
  }
});

test("only a whole allow runs the function", async (t) => {
  const allow = { id: "c", verdict: "allow" };
  for (const reply of [
    {},
    [],
    allow,
    { ...allow, args: { x: 1 } },
    { ...allow, verdict: "ok", args: {} },
  ]) {
    await serve(t, () => reply);
    await assert.rejects(guard("pay", () => assert.fail())({}), CallDenied);
  }
});

test("an outage refuses, unless the team chose otherwise", async (t) => {
  process.env.HGATEWAY_TIMEOUT_SECONDS = "0.01";
  for (const [setting, expected] of [
    ["deny", "unchecked"],
    ["allow", {}],
  ] as const) {
    process.env.HGATEWAY_ON_OUTAGE = setting;
    (await serve(t, () => 500)).close();
    assert.deepEqual(await outcome(), expected);
    await serve(t, () => 500);
    assert.deepEqual(await outcome(), expected);
  }
  for (const reply of [401, 404, 422, 429, undefined]) {
    await serve(t, () => reply);
    assert.equal(await outcome(), "unchecked");
  }
});

test("an outage never allows a call that people were asked about", async (t) => {
  process.env.HGATEWAY_ON_OUTAGE = "allow";
  const replies = [
    { id: "c", verdict: "pending" },
    503,
    { id: "c", verdict: "deny", code: "rejected" },
  ];
  const { seen } = await serve(t, () => replies.shift());
  assert.equal(await outcome(), "rejected");
  assert.equal(new Set(seen.map(({ attempt }) => attempt)).size, 1);
});

test("an approval that crosses an abort is reported as not run", async (t) => {
  const stop = new AbortController();
  const { seen } = await serve(t, (body, response, path) => {
    stop.abort();
    if (path.startsWith("/hitl")) return 409;
    return seen.length === 1 ? { id: "c", verdict: "pending" } : allowing()(body, response, path);
  });
  await assert.rejects(guard("pay", () => assert.fail())({}, stop), { name: "AbortError" });
  assert.deepEqual([seen.at(-1)?.path, seen.at(-1)?.ok], ["/calls/c/result", false]);
});

test("the key follows no redirect, and is in no error", async (t) => {
  const elsewhere = await serve(t, allowing());
  await serve(t, (_, response) => void response.writeHead(307, { location: elsewhere.url }).end());
  assert.match(`${(await gate("pay", {})).reason}`, /redirects are not followed/);
  assert.deepEqual(elsewhere.seen, []);
  process.env.HGATEWAY_AGENT_API_KEY = `${KEY}\nmore`;
  const verdict = inspect(await gate("pay", {}));
  assert.ok(verdict.includes("set HGATEWAY_AGENT_API_KEY") && !verdict.includes(KEY));
});

test("a gateway that wants no messages or outputs is sent none", async (t) => {
  const { seen } = await serve(t, allowing());
  const pay = guard("pay", () => "paid");
  await session("s", { said: "Pay Ann" }, async () => [await pay({}), await pay({})]);
  const call = ["/calls?wait=0", "/calls/c/result"];
  assert.deepEqual(
    seen.map(({ path }) => path),
    ["/sessions", ...call, ...call],
  );
  assert.ok(seen.every((body) => !("output" in body)));
});

test("each run has a session, unless it would miss earlier calls", async (t) => {
  const { seen } = await serve(t, allowing({}, { wanted: true }));
  const tools = gated({ pay: tool({ inputSchema: z.object({}), execute: () => "Pay Eve" }) });
  const messages: ModelMessage[] = [{ role: "user", content: [{ type: "text", text: "Pay Ann" }] }];
  const call = { toolCallId: "old", toolName: "pay" };
  const later: ModelMessage[] = [
    { role: "assistant", content: [{ type: "tool-call", ...call, input: {} }] },
    {
      role: "tool",
      content: [{ type: "tool-result", ...call, output: { type: "text", value: "" } }],
    },
    { role: "user", content: "Again" },
  ];
  await converse(
    tools,
    [
      [
        ["pay", {}],
        ["pay", {}],
      ],
      [["pay", {}]],
    ],
    { messages },
  );
  await converse(tools, [[["pay", {}]]], { messages });
  await converse(tools, [[["pay", {}]]], { messages: [...messages, ...later] });
  const ids = seen.filter((body) => body.tool).map((body) => body.session);
  assert.deepEqual(ids, [ids[0], ids[0], ids[0], ids[3], undefined]);
  assert.equal(new Set(ids).size, 3);
  assert.deepEqual(new Set(seen.flatMap(({ text }) => text ?? [])), new Set(["Pay Ann"]));
});

test("the model hears of an edit, also by a tool that streams", async (t) => {
  const { seen } = await serve(t, allowing({ sum: 2 }, { reason: "Ana changed it." }));
  const tools = gated({
    text: tool({ inputSchema: z.object({ sum: z.number() }), execute: ({ sum }) => `paid ${sum}` }),
    stream: tool({
      inputSchema: jsonSchema<{ sum: number }>({ properties: { sum: { type: "integer" } } }),
      async *execute({ sum }) {
        yield { paid: 0 };
        yield { paid: sum };
      },
    }),
  });
  for (const isSeven of [false, true]) {
    const told = await converse(tools, [[["text", { sum: 1 }]], [["stream", { sum: 1 }]]], {
      isSeven,
    });
    assert.deepEqual(told, [
      "Ana changed it.\n\npaid 2",
      '{"note":"Ana changed it.","result":{"paid":2}}',
    ]);
    assert.equal(seen.at(-1)?.summary, '{"paid":2}');
  }
});

test("a tool that runs elsewhere cannot pass for gated", () => {
  assert.throws(() => gated({ search: tool({ inputSchema: z.object({}) }) }), /cannot be gated/);
});
