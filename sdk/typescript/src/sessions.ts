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

const current = new AsyncLocalStorage<Session>();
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
  return current.run(new Session(id, options), run);
}

/** Find the session that a call names, or else the one that it runs inside. */
export function sessionFor(id: string | undefined): Session | undefined {
  const around = current.getStore();
  return id === undefined || id === around?.id ? around : new Session(id);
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
  async tell(gateway: Gateway, more: readonly string[]): Promise<void> {
    const said = new Set([this.options.said ?? [], more].flat());
    const texts = [...said].filter((text) => text.trim() && !this.#sent.has(text));
    const sending = { patience: 0, signal: AbortSignal.timeout(SENDING_MS) };
    const path = `/sessions/${encodeURIComponent(this.id)}/messages`;
    try {
      if (texts.length === 0 || !(await wantsMessages(gateway, sending))) return;
      for (const text of texts) {
        const body = { text: text.toWellFormed(), id: gateway.digest(text) };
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
