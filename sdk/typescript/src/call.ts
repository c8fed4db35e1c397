/** One attempt at a call, on the wire: posting it, waiting, withdrawing it and reporting on it. */

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type Gateway,
  GatewayError,
  messageOf,
  type Reply,
  type Sending,
  warn,
} from "./gateway.js";
import { isRecord } from "./values.js";

// Many proxies end a request that is silent for 30 seconds.
const POLL_SECONDS = 25;
const LEAST_POLL_MS = 200;
const CLOSING_SECONDS = 5;
// The gateway keeps 2,000 characters. It masks first, so a credential at that edge must be whole.
const MOST_SUMMARY = 8_000;
const MOST_OUTPUT_BYTES = 950_000;
const MCP_FIELDS = ["content", "structuredContent", "isError", "_meta"];
const CANCELLED = "the agent's run was cancelled";

export type Status = Reply & { id: string };

export class Call {
  readonly #gateway: Gateway;
  readonly #body: object;
  readonly #isUnique: boolean;

  /** Without a `callId`, the call is like no other, and nobody will come back for its card. */
  constructor(gateway: Gateway, body: object, callId: string | undefined) {
    const attempt = randomUUID();
    this.#gateway = gateway;
    this.#body = { ...body, attempt, call_id: callId ?? attempt, masked: [] };
    this.#isUnique = callId === undefined;
  }

  /** Post the call. The reply comes at once, and is not aborted, since it names any card. */
  open(signal: AbortSignal | undefined): Promise<Status> {
    return this.#post(0, { givesUp: (error) => signal?.aborted || this.#gateway.excuses(error) });
  }

  /** Wait for as long as the call is pending, through any outage. */
  async settled(opened: Status, signal: AbortSignal | undefined): Promise<Status> {
    const sending = { seconds: POLL_SECONDS + this.#gateway.seconds, patience: Infinity, signal };
    let status = opened;
    try {
      while (status.verdict === "pending") {
        // A gateway that is closing replies at once.
        const paced = sleep(LEAST_POLL_MS);
        status = await this.#post(POLL_SECONDS, sending);
        if (status.verdict === "pending") await paced;
      }
      signal?.throwIfAborted();
      return status;
    } catch (error) {
      if (signal?.aborted) await this.#abandon(status);
      throw error;
    }
  }

  /** Say what came of the call. The action is done by now, so this never fails the caller. */
  async report(status: Status, returned: boolean, result: unknown): Promise<void> {
    try {
      // An MCP client returns a tool's error, and does not throw it.
      const ok = returned && !(isRecord(result) && result.isError === true);
      const json = written(outputOf(result));
      const text = typeof result === "string" || result instanceof Error ? messageOf(result) : json;
      const summary = text && without(status.hidden, text).slice(0, MOST_SUMMARY).toWellFormed();
      const isWanted = status.wants_output === true && ok && json !== undefined;
      const fits = isWanted && Buffer.byteLength(json) <= MOST_OUTPUT_BYTES;
      const body = { ok, summary, output: fits ? JSON.parse(json) : undefined };
      const path = `/calls/${encodeURIComponent(status.id)}/result`;
      await this.#gateway.send("POST", path, { body, seconds: CLOSING_SECONDS });
    } catch (error) {
      warn(`The result of ${status.id} was not reported`, error);
    }
  }

  async #post(wait: number, sending: Sending): Promise<Status> {
    const reply = await this.#gateway.send("POST", `/calls?wait=${wait}`, {
      ...sending,
      body: this.#body,
    });
    if (typeof reply.id !== "string") {
      throw new GatewayError("the reply was no verdict; check HGATEWAY_URL");
    }
    return { ...reply, id: reply.id };
  }

  async #abandon(last: Status): Promise<void> {
    const sending = { seconds: CLOSING_SECONDS };
    let status = last;
    try {
      if (status.verdict === "pending" && this.#isUnique) {
        const path = `/hitl/${encodeURIComponent(status.id)}?reason=${encodeURIComponent(CANCELLED)}`;
        await this.#gateway.send("DELETE", path, sending).catch(async (error) => {
          // Someone has answered in the meantime.
          if (!(error instanceof GatewayError && error.status === 409)) throw error;
          status = await this.#post(0, sending);
        });
      }
      if (status.verdict === "allow") {
        await this.report(status, false, `It was not run, as ${CANCELLED}.`);
      }
    } catch (error) {
      warn(`The card of ${status.id} was not withdrawn`, error);
    }
  }
}

/** Replace the credentials that the gateway masked in a call, where its result repeats them. */
function without(hidden: unknown, text: string): string {
  const secrets = Array.isArray(hidden) ? hidden.map(String) : [];
  return secrets
    .sort((one, other) => other.length - one.length)
    .reduce((rest, secret) => rest.replaceAll(secret, "[masked]"), text);
}

/** Take a tool's own value out of an MCP result or a text of JSON, as `trust` expects it. */
function outputOf(result: unknown): unknown {
  if (
    !(
      isRecord(result) &&
      Array.isArray(result.content) &&
      Object.keys(result).every((key) => MCP_FIELDS.includes(key))
    )
  )
    return parsed(result);
  const { content, structuredContent: found } = result;
  // Python's servers wrap whatever is not an object.
  if (isRecord(found)) return Object.keys(found).join() === "result" ? parsed(found.result) : found;
  return content.length === 1 && content[0]?.type === "text" ? parsed(content[0].text) : result;
}

function parsed(value: unknown): unknown {
  try {
    return typeof value === "string" && /^\s*[[{]/.test(value) ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

/** Write a tool's result as JSON, if it has such a form. */
function written(result: unknown): string | undefined {
  try {
    return JSON.stringify(result, (_, value) => {
      if (typeof value === "bigint") return `${value}`;
      return typeof value === "string" ? value.toWellFormed() : value;
    });
  } catch {
    return undefined;
  }
}
