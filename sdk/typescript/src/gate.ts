/** The one gate: `gate`, `guard` and `gated` all take their call to a verdict through this. */

import { Arguments, type Schema } from "./arguments.js";
import { Call, type Status } from "./call.js";
import { Gateway, messageOf, warn } from "./gateway.js";
import { type History, insideTool, type Session, sessionFor } from "./sessions.js";
import { BadArguments } from "./values.js";

const MOST_DESCRIPTION = 3_000;

export interface CallOptions {
  /** Aborting withdraws the card, and rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
  /** Names the call, so that it runs once. Its card outlives an abort, for a repeat to join. */
  callId?: string | undefined;
  session?: string | undefined;
  server?: string | undefined;
  description?: string | undefined;
  annotations?: Record<string, boolean | number | string | null> | undefined;
  /** For rules, and shown under Details. */
  state?: unknown;
  /** Routing, approvers, TTL and priority, as over HTTP. */
  features?: Record<string, unknown> | undefined;
  cwd?: string | undefined;
  workspace?: string | undefined;
}

/** Who decided, when and why. `responders` are Slack user IDs. */
export interface Resolution {
  source: string;
  responders: string[];
  comment: string | null;
  decided_at: string | null;
}

interface Decided {
  id?: string | undefined;
  resolution?: Resolution | undefined;
}

export interface Allowed<Args> extends Decided {
  verdict: "allow";
  allowed: true;
  /** Run the tool with these: a copy of what was judged, with any edits. */
  args: Args;
  /** A sentence for the model, if a person changed the arguments. */
  reason?: string | undefined;
  /** Put what came of the call on its card and in the audit. Never rejects. */
  report(ok?: boolean, result?: unknown): Promise<void>;
}

export interface Denied extends Decided {
  verdict: "deny";
  allowed: false;
  /** rejected, rule, expired, withdrawn, spent, invalid or unchecked. */
  code: string;
  /** A sentence for the model. */
  reason: string;
}

export type Verdict<Args> = Allowed<Args> | Denied;

/** A guarded function was not run. The message is a sentence for the model. */
export class CallDenied extends Error {
  override readonly name = "CallDenied";
  readonly code: string;
  readonly reason: string;

  constructor(readonly verdict: Denied) {
    super(verdict.reason);
    this.code = verdict.code;
    this.reason = verdict.reason;
  }
}

/**
 * Ask whether a call may run, and wait for the verdict. A `schema` normalises the arguments first.
 *
 *     const verdict = await gate("refund", { amount: 120 });
 *     if (verdict.allowed) await verdict.report(true, await refund(verdict.args));
 */
export function gate<Args extends object>(
  tool: string,
  args: unknown,
  options: CallOptions & { schema: Schema<Args> },
): Promise<Verdict<Args>>;
export function gate<Args extends object>(
  tool: string,
  args: Args,
  options?: CallOptions,
): Promise<Verdict<Args>>;
export function gate(
  tool: string,
  args: unknown,
  options: CallOptions & { schema?: Schema } = {},
): Promise<Verdict<object>> {
  const { schema } = options;
  const normalise = () => (schema ? Arguments.validated(args, schema) : new Arguments(args));
  return judge(tool, normalise, options, sessionFor(options.session));
}

type Guarded<Given, Result> = (
  args: Given,
  options?: Pick<CallOptions, "signal" | "callId">,
) => Promise<Awaited<Result>>;

/**
 * Wrap a function of one object so that it runs only when allowed, or else throws `CallDenied`.
 *
 *     const refund = guard("refund", ({ amount }: { amount: number }) => payments.refund(amount));
 */
export function guard<Args extends object, Given, Result>(
  name: string,
  fn: (args: Args) => Result,
  options: CallOptions & { schema: Schema<Args, Given> },
): Guarded<Given, Result>;
export function guard<Args extends object, Result>(
  name: string,
  fn: (args: Args) => Result,
  options?: CallOptions,
): Guarded<Args, Result>;
export function guard(
  name: string,
  fn: (args: object) => unknown,
  options: CallOptions = {},
): Guarded<object, unknown> {
  return async (args = {}, { signal = options.signal, callId = options.callId } = {}) => {
    const verdict = await gate(name, args, { ...options, signal, callId });
    return insideTool(sessionFor(options.session), () => run(verdict, fn));
  };
}

/** Run a function if the verdict allows it, and report on it before returning. */
export async function run<Args>(
  verdict: Verdict<Args>,
  fn: (args: Args) => unknown,
): Promise<unknown> {
  if (!verdict.allowed) throw new CallDenied(verdict);
  try {
    const result = await fn(verdict.args);
    await verdict.report(true, result);
    return result;
  } catch (error) {
    await verdict.report(false, error);
    throw error;
  }
}

/** Take a call to its verdict. Every failure but an abort is a refusal. */
export async function judge(
  tool: string,
  normalise: () => Arguments | Promise<Arguments>,
  options: CallOptions,
  session: Session | undefined,
  history?: History,
): Promise<Verdict<object>> {
  const { signal } = options;
  try {
    let args: Arguments;
    try {
      args = await normalise();
    } catch (error) {
      return await ifObserved(tool, error, signal);
    }
    const gateway = new Gateway();
    const call = new Call(gateway, bodyOf(tool, args, options, session), options.callId);
    await session?.tell(gateway, history);
    signal?.throwIfAborted();
    let opened: Status;
    try {
      opened = await call.open(signal);
    } catch (error) {
      if (!gateway.excuses(error) || signal?.aborted) throw error;
      warn(`${tool} runs unchecked, as HGATEWAY_ON_OUTAGE is allow`, error);
      const unchanged = await args.approved(args.shown);
      return { verdict: "allow", allowed: true, args: unchanged, report: async () => {} };
    }
    return await verdictOf(call, await call.settled(opened, signal), args);
  } catch (error) {
    signal?.throwIfAborted();
    return refusal(error);
  }
}

/** Ask about a call whose arguments cannot be sent. Only an observed agent's is allowed. */
async function ifObserved(
  tool: string,
  error: unknown,
  signal: AbortSignal | undefined,
): Promise<Verdict<object>> {
  if (!(error instanceof BadArguments && error.runnable)) throw error;
  const ask = async () =>
    new Call(new Gateway(), { tool, args: {}, invalid: error.message }, undefined).open(signal);
  const status = await ask().catch(() => undefined);
  const why = (status?.resolution as Resolution | undefined)?.comment;
  if (status?.verdict !== "allow" || why !== "mode: observe") throw error;
  return { verdict: "allow", allowed: true, args: error.runnable, report: async () => {} };
}

function bodyOf(tool: string, args: Arguments, options: CallOptions, session?: Session): object {
  return {
    tool,
    args: args.shown,
    session: session?.id,
    server: options.server,
    description: options.description?.slice(0, MOST_DESCRIPTION).toWellFormed(),
    annotations: options.annotations,
    // Rules read the state too, and each poll must post the same.
    state: new Arguments({ state: options.state }).shown.state,
    features: options.features,
    cwd: options.cwd ?? session?.options.cwd,
    workspace: options.workspace ?? session?.options.workspace,
  };
}

async function verdictOf(call: Call, status: Status, args: Arguments): Promise<Verdict<object>> {
  const about = {
    id: status.id,
    resolution: (status.resolution ?? undefined) as Resolution | undefined,
  };
  const reason = typeof status.reason === "string" ? status.reason : undefined;
  // A verdict that a later gateway adds is not one on which to go ahead.
  if (status.verdict !== "allow") {
    return {
      ...denied(String(status.code ?? "unchecked"), reason ?? "This call was not run."),
      ...about,
    };
  }
  const report = (ok = true, result?: unknown) => call.report(status, ok, result);
  try {
    const approved = await args.approved(status.args);
    return { verdict: "allow", allowed: true, args: approved, reason, report, ...about };
  } catch (error) {
    const verdict = refusal(error);
    await report(false, verdict.reason);
    return { ...verdict, ...about };
  }
}

function refusal(error: unknown): Denied {
  const cause = messageOf(error);
  return error instanceof BadArguments
    ? denied("invalid", `This call was not run: ${cause}.`)
    : denied(
        "unchecked",
        `This call could not be checked for approval, so it was not run: ${cause}.`,
      );
}

function denied(code: string, reason: string): Denied {
  return { verdict: "deny", allowed: false, code, reason };
}
