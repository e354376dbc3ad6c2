/** Delivering a command over the socket or HTTP. Its id makes any number of tries count once. */

import { isFinal, isRefusal, RunwireError } from "./errors.js";
import { AT_ONCE, type Http, path } from "./http.js";
import { newId } from "./ids.js";
import type { SharedSocket } from "./socket.js";
import { Backoff, pause } from "./timing.js";
import type { Ack, Command, CommandOptions } from "./types.js";

const LONGEST_POLL_MS = 2000;
/** A larger command would hold up every feed, and may be more than the socket takes. */
const SOCKET_CHARS = 2 ** 20;

export async function deliver(
  http: Http,
  socket: SharedSocket,
  threadId: string,
  command: Command,
  { onAccepted, signal }: CommandOptions,
): Promise<Ack> {
  const body = { ...command, id: command.id ?? newId(), threadId };
  let told = false;
  const note = (ack: Ack) => {
    if (!told && ack.status !== "rejected") onAccepted?.(ack);
    told = true;
    return ack.status !== "accepted";
  };
  const overSocket = () =>
    socket.use(signal, (open) => {
      return new Promise<Ack>((resolve) => open.send(body, (ack) => note(ack) && resolve(ack)));
    });
  const overHttp = async () => {
    const route = path("threads", threadId, "commands");
    const call = { method: "POST", path: route, headers: AT_ONCE, body, signal };
    for (let delayMs = 50; ; delayMs = Math.min(delayMs * 2, LONGEST_POLL_MS)) {
      const ack = await http.request<Ack>(call, 1);
      if (note(ack)) return ack;
      await pause(delayMs, signal);
    }
  };
  const isSmall = JSON.stringify(body).length <= SOCKET_CHARS;
  const routes = () =>
    socket.isReady && isSmall ? [overSocket, overHttp] : [overHttp, overSocket];
  const ack = await firstAnswer(routes, signal);
  if (ack.error) throw new RunwireError(ack.error, { ack });
  return ack;
}

async function firstAnswer(routes: () => (() => Promise<Ack>)[], signal?: AbortSignal) {
  for (const backoff = new Backoff(); ; await backoff.wait(signal)) {
    let refusal: unknown;
    for (const route of routes()) {
      signal?.throwIfAborted();
      try {
        return await route();
      } catch (error) {
        if (isFinal(error)) throw error;
        if (isRefusal(error)) refusal = error;
      }
    }
    if (refusal) throw refusal;
  }
}
