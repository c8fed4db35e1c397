/** Gating the tools of the Vercel AI SDK, 6 and 7. It reads their shapes, and imports nothing. */

import { randomUUID } from "node:crypto";
import { Arguments, type Schema } from "./arguments.js";
import { CallDenied, type CallOptions, judge, run, type Verdict } from "./gate.js";
import { messageOf } from "./gateway.js";
import { fromJsonSchema, type JsonSchema } from "./json-schema.js";
import { insideTool, isInputTheUsers, Session, sessionFor } from "./sessions.js";

export type GatedOptions = Omit<CallOptions, "callId" | "description" | "signal">;

interface Message {
  role: string;
  content: string | { type: string; text?: string; toolName?: string }[];
}
interface Execution {
  messages?: Message[];
  abortSignal?: AbortSignal;
}
interface SdkSchema {
  jsonSchema: JsonSchema | PromiseLike<JsonSchema>;
  validate?(value: unknown): PromiseLike<{ success: boolean; value?: unknown; error?: unknown }>;
}
type ModelOutput = { type: string; value?: unknown };
type Finished = { input: object; output: unknown };
interface Tool {
  description?: unknown;
  inputSchema?: Schema | SdkSchema | (() => SdkSchema);
  execute?(input: object, execution: Execution): unknown;
  toModelOutput?(finished: Finished): ModelOutput | PromiseLike<ModelOutput>;
}

/** The session of each run that names none, by the user's message that began it. */
const runs = new WeakMap<Message, { session: Session; first: Message[] }>();

/**
 * Copy a set of tools so that each runs only when allowed. The model hears of a refusal or an edit.
 *
 *     await generateText({ model, prompt, tools: gated({ refund, search }) });
 */
export function gated<Tools extends Record<string, object>>(
  tools: Tools,
  options: GatedOptions = {},
): Tools {
  const names = new Set(Object.keys(tools));
  const entries = Object.entries(tools).map(([name, tool]) => [
    name,
    gatedTool(name, tool, options, names),
  ]);
  return Object.fromEntries(entries);
}

function gatedTool(name: string, tool: Tool, options: GatedOptions, names: Set<string>): Tool {
  if (!tool.execute) {
    throw new TypeError(
      `The tool ${name} has no execute function, so it runs where it cannot be gated. ` +
        `To offer it unchecked, write { ...gated(others), ${name} }.`,
    );
  }
  const execute = tool.execute.bind(tool);
  const description = typeof tool.description === "string" ? tool.description : undefined;
  const notes = new WeakMap<object, string>();

  async function ask(
    input: object,
    { messages = [], abortSignal }: Execution,
  ): Promise<[Verdict<object>, Session | undefined]> {
    const isUsers = isInputTheUsers();
    const history = { said: isUsers ? saidIn(messages) : [], hasCalls: hasCalls(messages, names) };
    const session =
      sessionFor(options.session) ??
      (isUsers ? sessionOfRun(messages, history.hasCalls) : undefined);
    const call = { ...options, description, signal: abortSignal };
    const verdict = await judge(name, () => normalised(input, tool), call, session, history);
    if (verdict.allowed && verdict.reason) notes.set(input, verdict.reason);
    return [verdict, session];
  }

  async function plain(input: object, execution: Execution = {}) {
    const [verdict, session] = await ask(input, execution);
    return insideTool(session, () => run(verdict, (args) => lastOf(execute(args, execution))));
  }

  async function* streaming(input: object, execution: Execution = {}) {
    const [verdict, session] = await ask(input, execution);
    if (!verdict.allowed) throw new CallDenied(verdict);
    let [ok, result]: [boolean, unknown] = [false, "It was stopped before its end."];
    try {
      let last: unknown;
      const parts = execute(verdict.args, execution) as AsyncGenerator;
      for await (last of stepsInside(session, parts)) yield last;
      [ok, result] = [true, last];
    } catch (error) {
      result = error;
      throw error;
    } finally {
      await verdict.report(ok, result);
    }
  }

  async function toModelOutput(finished: Finished) {
    const told = (await tool.toModelOutput?.(finished)) ?? asModelOutput(finished.output);
    const note = notes.get(finished.input);
    return note ? withNote(told, note) : told;
  }

  // The SDK looks at what `execute` returns before any verdict is in.
  const streams =
    Object.prototype.toString.call(tool.execute) === "[object AsyncGeneratorFunction]";
  return { ...tool, execute: streams ? streaming : plain, toModelOutput };
}

/** The SDK has run a tool's validator by now. A bare JSON Schema, as from MCP, it has not applied. */
async function normalised(input: object, { inputSchema }: Tool): Promise<Arguments> {
  if (!inputSchema || "~standard" in inputSchema) return new Arguments(input, inputSchema);
  const schema = typeof inputSchema === "function" ? inputSchema() : inputSchema;
  if (!schema.validate) return Arguments.validated(input, fromJsonSchema(await schema.jsonSchema));
  const validate = async (given: unknown) => {
    const checked = await schema.validate?.(given);
    return checked?.success
      ? { value: checked.value }
      : { issues: [{ message: messageOf(checked?.error) }] };
  };
  return new Arguments(input, { "~standard": { validate } });
}

/** Run each step of a tool's generator inside the tool. Its code runs where `next` is called. */
function stepsInside(session: Session | undefined, parts: AsyncGenerator): AsyncIterable<unknown> {
  const next = () => insideTool(session, () => parts.next());
  const end = () => insideTool(session, () => parts.return(undefined));
  return { [Symbol.asyncIterator]: () => ({ next, return: end }) };
}

/** Pick the user's texts. A message straight after a tool's result may carry the rest of that. */
function saidIn(messages: Message[]): string[] {
  let followsTool = false;
  return messages
    .filter(({ role }) => {
      followsTool = role === "tool" || (followsTool && role !== "assistant");
      return role === "user" && !followsTool;
    })
    .flatMap(({ content }) =>
      typeof content === "string"
        ? [content]
        : content.flatMap(({ type, text }) => (type === "text" && text ? [text] : [])),
    );
}

function hasCalls(messages: Message[], names: Set<string>): boolean {
  const parts = messages.flatMap(({ content }) => (typeof content === "string" ? [] : content));
  return parts.some(({ type, toolName = "" }) => type === "tool-result" && names.has(toolName));
}

/** Give a run a session of its own, unless its history has calls that the session would not count. */
function sessionOfRun(messages: Message[], isLate: boolean): Session | undefined {
  const prompt = messages.findLast(({ role }) => role === "user");
  if (!prompt) return undefined;
  const known = runs.get(prompt);
  // A step's calls share one array, and later steps have longer ones. Any other is a new run.
  if (known && (known.first === messages || messages.length > known.first.length))
    return known.session;
  if (isLate) return undefined;
  const session = new Session(randomUUID());
  runs.set(prompt, { session, first: messages });
  return session;
}

async function lastOf(result: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (const each of result as AsyncIterable<unknown>) last = each;
  return last;
}

function asModelOutput(output: unknown): ModelOutput {
  if (typeof output === "string") return { type: "text", value: output };
  return { type: "json", value: JSON.parse(JSON.stringify(output) ?? "null") };
}

function withNote(told: ModelOutput, note: string): ModelOutput {
  if (told.type.endsWith("text")) return { ...told, value: `${note}\n\n${told.value}` };
  if (told.type !== "content") return { ...told, value: { note, result: told.value } };
  return { ...told, value: [{ type: "text", text: note }, ...(told.value as unknown[])] };
}
