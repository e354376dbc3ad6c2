import type { Ack, Problem } from "./types.js";

/** The server refused a request, or rejected a command. */
export class RunwireError extends Error {
  override readonly name = "RunwireError";
  /** The server's stable code, or `http_error` for an answer that came from something else. */
  readonly code: string;
  readonly status?: number;
  /** A rejected command's acknowledgement. */
  readonly ack?: Ack;

  constructor(problem: Problem, source: { status?: number; ack?: Ack } = {}) {
    super(problem.message);
    this.code = problem.code;
    this.status = source.status;
    this.ack = source.ack;
  }
}

/** A connection gave no sign of life in time. */
export class Silence extends Error {
  override readonly message = "The connection went silent.";
}

export const FOREIGN = "http_error";
export const NO_THREAD = "thread_not_found";

/** Whether the same request would get the same answer again. */
export function isRefusal(error: unknown): error is RunwireError {
  if (!(error instanceof RunwireError)) return false;
  const { code, status = 0 } = error;
  if (code !== FOREIGN) return status <= 500;
  return status >= 400 && status < 500 && status !== 408 && status !== 429;
}

/** Whether Runwire itself refused, so that another route to it would not help. */
export function isFinal(error: unknown): error is RunwireError {
  return isRefusal(error) && error.code !== FOREIGN;
}

export function problemOf(error: unknown): Problem {
  const code = error instanceof RunwireError ? error.code : "network_error";
  return { code, message: error instanceof Error ? error.message : String(error) };
}
