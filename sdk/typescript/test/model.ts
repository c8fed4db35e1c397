/** Runs the real AI SDK with a scripted model. */

import * as six from "ai";
import { MockLanguageModelV3 } from "ai/test";
import type * as seven from "ai7";
import { gated } from "hgateway-agent/ai";

export type Calls = [string, object][];

interface Options {
  messages?: six.ModelMessage[];
  signal?: AbortSignal;
  isSeven?: boolean;
}

const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};

/** Have a model make these calls, step by step, and return what it is told of each. */
export async function converse(tools: six.ToolSet, steps: Calls[], options: Options = {}) {
  const model: MockLanguageModelV3 = new MockLanguageModelV3({
    async doGenerate() {
      const step = model.doGenerateCalls.length - 1;
      const content = (steps[step] ?? []).map(([toolName, args], n) => ({
        type: "tool-call" as const,
        toolCallId: `call_${step}_${n}`,
        toolName,
        input: JSON.stringify(args),
      }));
      const unified = content.length ? "tool-calls" : "stop";
      return { content, usage, warnings: [], finishReason: { unified, raw: undefined } };
    },
  });
  const sdk = options.isSeven ? ((await import("ai7")) as unknown as typeof six) : six;
  const { messages = [{ role: "user", content: "Go" }], signal: abortSignal } = options;
  await sdk.generateText({ model, tools, messages, abortSignal, stopWhen: sdk.stepCountIs(9) });
  const heard = model.doGenerateCalls.at(-1)?.prompt.slice(messages.length) ?? [];
  return heard
    .flatMap((message) => (message.role === "tool" ? message.content : []))
    .map((part) => ("output" in part && "value" in part.output ? part.output.value : part))
    .map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
}

/** Only compiled: version 7's tools keep their types too. */
export const keepsTypes = (tools: { pay: seven.Tool<{ sum: number }, string> }): typeof tools =>
  gated(tools);
