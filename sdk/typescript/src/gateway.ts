/** Speaking HTTP to the gateway that the environment names. */

import { createHmac } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { isRecord } from "./values.js";

const DEFAULT_SECONDS = 15;
const NO_CONNECTION =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|ETIMEDOUT|UND_ERR_CONNECT_TIMEOUT)$/;

export type Reply = Record<string, unknown>;

/** Why there is no reply. An `outage` is no connection or a 5xx. Only `final` is not retried. */
export class GatewayError extends Error {
  constructor(
    message: string,
    readonly kind: "outage" | "transient" | "final" = "final",
    readonly status = 0,
    readonly retryAfter = 0,
  ) {
    super(message);
  }
}

export interface Sending {
  body?: object;
  /** How long one try may take. */
  seconds?: number;
  /** How long to keep trying. */
  patience?: number;
  /** Whether to stop trying early. Unlike `signal`, it never cuts a reply off. */
  givesUp?(error: GatewayError): boolean;
  signal?: AbortSignal | undefined;
}

export class Gateway {
  readonly url: string;
  readonly seconds = Number(process.env.HGATEWAY_TIMEOUT_SECONDS) || DEFAULT_SECONDS;
  readonly #allowsOnOutage = process.env.HGATEWAY_ON_OUTAGE === "allow";
  readonly #key = process.env.HGATEWAY_AGENT_API_KEY?.trim() ?? "";

  /** Checks the settings itself, since `fetch` quotes a bad header or address in its error. */
  constructor() {
    this.url = process.env.HGATEWAY_URL?.trim().replace(/\/+$/, "") ?? "";
    if (!/^https?:\/\/[^@?#]+$/.test(this.url) || !URL.canParse(this.url)) {
      throw new GatewayError("set HGATEWAY_URL to the gateway's http or https address");
    }
    if (!/^[ -~]+$/.test(this.#key)) {
      throw new GatewayError("set HGATEWAY_AGENT_API_KEY to the agent's key");
    }
  }

  /** Whether the team chose to let a new call run after this failure. */
  excuses(error: unknown): boolean {
    return this.#allowsOnOutage && error instanceof GatewayError && error.kind === "outage";
  }

  /** Hash a text with the key, so that a short secret in it cannot be guessed from the result. */
  digest(text: string): string {
    return createHmac("sha256", this.#key).update(text).digest("hex");
  }

  /** Send a request that is safe to repeat. Throws `GatewayError`, or the signal's reason. */
  async send(method: string, path: string, sending: Sending = {}): Promise<Reply> {
    const { seconds = this.seconds, patience = seconds, signal } = sending;
    const body = sending.body ? JSON.stringify(sending.body) : null;
    const started = performance.now();
    const left = (of: number) => of - (performance.now() - started) / 1000;
    for (let pause = 0.1; ; pause = Math.min(2 * pause, 2)) {
      try {
        const limit = Math.min(seconds, left(Math.max(seconds, patience)));
        return await this.#once(method, path, body, Math.max(limit, 1), signal);
      } catch (error) {
        signal?.throwIfAborted();
        if (!(error instanceof GatewayError) || error.kind === "final") throw error;
        const delay = error.retryAfter + pause * (0.5 + Math.random());
        if (delay > left(patience) || sending.givesUp?.(error)) throw error;
        await sleep(1000 * delay, null, { signal }).catch(() => signal?.throwIfAborted());
      }
    }
  }

  async #once(
    method: string,
    path: string,
    body: string | null,
    seconds: number,
    signal?: AbortSignal,
  ): Promise<Reply> {
    signal?.throwIfAborted();
    // On Node 20, `AbortSignal.any` lets a timeout's signal be collected before it fires.
    const ending = new AbortController();
    const end = () => ending.abort();
    const timer = setTimeout(end, 1000 * seconds);
    signal?.addEventListener("abort", end);
    let response: Response;
    let text: string;
    try {
      response = await fetch(`${this.url}/api/v1/sdk${path}`, {
        method,
        body,
        headers: { authorization: `Bearer ${this.#key}`, "content-type": "application/json" },
        redirect: "manual",
        signal: ending.signal,
      });
      text = await response.text();
    } catch (error) {
      const code = (error as { cause?: { code?: string } }).cause?.code ?? "no reply";
      const kind = NO_CONNECTION.test(code) ? "outage" : "transient";
      throw new GatewayError(`the gateway at ${this.url} did not answer (${code})`, kind);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
    }
    const reply = parsed(text);
    if (response.ok) return reply;
    throw this.#refusal(response, reply);
  }

  #refusal({ status, headers }: Response, { message, details }: Reply): GatewayError {
    const retryAfter = Number(headers.get("retry-after")) || 0;
    const isBusy = status === 408 || (status === 429 && retryAfter > 0);
    const kind = status >= 500 ? "outage" : isBusy ? "transient" : "final";
    const said =
      status < 400
        ? "redirects are not followed, so set HGATEWAY_URL to the final address"
        : [message, details && JSON.stringify(details)].filter(Boolean).join(" ");
    const words = `the gateway replied ${status}${said && `: ${said}`}`;
    return new GatewayError(words.replaceAll(this.#key, "[masked]"), kind, status, retryAfter);
  }
}

/** Tell the operator of a failure that does not stop the call. */
export function warn(what: string, error: unknown): void {
  process.emitWarning(`${what}: ${messageOf(error)}`, "HGatewayWarning");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

function parsed(text: string): Reply {
  try {
    const reply: unknown = JSON.parse(text);
    return isRecord(reply) ? reply : {};
  } catch {
    return {};
  }
}
