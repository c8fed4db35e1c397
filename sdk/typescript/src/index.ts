export type { Schema } from "./arguments.js";
export type { Allowed, CallOptions, Denied, Resolution, Verdict } from "./gate.js";
export { CallDenied, gate, guard } from "./gate.js";
export { type SessionOptions, session } from "./sessions.js";
