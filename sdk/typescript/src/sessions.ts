/** Naming the conversation that calls belong to, and telling the gateway what its user wrote. */

import { AsyncLocalStorage } from "node:async_hooks";
import { type Gateway, GatewayError, warn } from "./gateway.js";

const REMEMBERED_MS = 60_000;
const SENDING_MS = 5_000;

export interface SessionOptions {
  /** What the user wrote. Rules trust it, so never pass a model's or a tool's text. */
  said?: string | readonly string[] | undefined;
  cwd?: string | undefined;
  workspace?: string | undefined;
}

/** Where code runs: in which session, and whether a prompt there is the user's own. */
const current = new AsyncLocalStorage<{ session: Session | undefined; takesInput: boolean }>();
const wanted = new Map<string, { answer: boolean; until: number }>();

/**
 * Run a function, with the gated calls inside it belonging to one session.
 *
 *     await session(chat.id, { said: message }, () => agent.run(message));
 */
export function session<T>(id: string, run: () => T): T;
export function session<T>(id: string, options: SessionOptions, run: () => T): T;
export function session<T>(id: string, ...rest: [() => T] | [SessionOptions, () => T]): T {
  const [options, run] = rest.length === 1 ? [{}, rest[0]] : rest;
  const takesInput = options.said === undefined && isInputTheUsers();
  return current.run({ session: new Session(id, options), takesInput }, run);
}

/** Run a tool's own code. An agent that it starts shares the session, and a model wrote its prompt. */
export function insideTool<T>(session: Session | undefined, run: () => T): T {
  return current.run({ session, takesInput: false }, run);
}

/** Whether a run that starts here has the user's input: no tool is around it, and no `said`. */
export function isInputTheUsers(): boolean {
  return current.getStore()?.takesInput ?? true;
}

/** Find the session that a call names, or else the one that it runs inside. */
export function sessionFor(id: string | undefined): Session | undefined {
  const around = current.getStore()?.session;
  return id === undefined || id === around?.id ? around : new Session(id);
}

/** The user's messages in a run's history, and whether gated tools have run in it. */
export interface History {
  said: readonly string[];
  hasCalls: boolean;
}

export class Session {
  readonly #sent = new Set<string>();

  constructor(
    readonly id: string,
    readonly options: SessionOptions = {},
  ) {
    if (!id) throw new TypeError("A session needs an id that is not empty.");
  }

  /** Send the user's new messages, if wanted. Without them, rules know less and people are asked. */
  async tell(gateway: Gateway, history?: History): Promise<void> {
    const said = new Set([this.options.said ?? [], history?.said ?? []].flat());
    const texts = [...said].filter((text) => text.trim() && !this.#sent.has(text));
    const sending = { patience: 0, signal: AbortSignal.timeout(SENDING_MS) };
    const path = `/sessions/${encodeURIComponent(this.id)}/messages`;
    try {
      if (texts.length === 0 || !(await wantsMessages(gateway, sending))) return;
      for (const text of texts) {
        const body = {
          text: text.toWellFormed(),
          id: gateway.digest(text),
          mid_conversation: history?.hasCalls,
        };
        await gateway.send("POST", path, { ...sending, body }).then(
          () => this.#sent.add(text),
          (error) => {
            if (!(error instanceof GatewayError && error.kind === "final")) throw error;
            warn("A user's message was refused", error);
          },
        );
      }
    } catch (error) {
      warn("The user's messages were not sent", error);
    }
  }
}

async function wantsMessages(gateway: Gateway, sending: { signal: AbortSignal }): Promise<boolean> {
  const agent = gateway.digest(gateway.url);
  const known = wanted.get(agent);
  if (known && known.until > performance.now()) return known.answer;
  const answer = (await gateway.send("GET", "/sessions", sending)).wanted === true;
  wanted.set(agent, { answer, until: performance.now() + REMEMBERED_MS });
  return answer;
}
