// Holds stock chats of the AI SDK for the tests: one JSON line in, one out.
// AI_PACKAGE names the folder of another release of `ai` to try.

import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(new URL("../../../web/frontends/", import.meta.url));
const ai = await import(require.resolve(process.env.AI_PACKAGE ?? "ai"));
const pages = new Map();

class State {
  status = "ready";
  error = undefined;
  messages = [];
  snapshot = (value) => structuredClone(value);
  pushMessage = (message) => this.replaceMessage(this.messages.length, message);
  popMessage = () => this.messages.pop();
  replaceMessage = (index, message) => {
    this.messages = this.messages.toSpliced(index, 1, structuredClone(message));
  };
}

function open({ id, api, headers, body, outputs = {}, postsLast }) {
  const page = { data: [], calls: [], finishes: [], posts: [], open: 0, api, id, headers };
  const helpers = [
    ai.lastAssistantMessageIsCompleteWithToolCalls,
    ai.lastAssistantMessageIsCompleteWithApprovalResponses,
  ];
  page.chat = new ai.AbstractChat({
    id,
    state: new State(),
    transport: new ai.DefaultChatTransport({
      api,
      headers,
      body,
      prepareSendMessagesRequest: postsLast
        ? ({ messages }) => ({ body: { id, message: messages.at(-1) } })
        : undefined,
      prepareReconnectToStreamRequest: () =>
        page.cursor === undefined ? {} : { api: `${api}/${id}/stream?after=${page.cursor}` },
      fetch(url, options) {
        if (options.body) page.posts.push(JSON.parse(options.body));
        return fetch(url, options);
      },
    }),
    sendAutomaticallyWhen: (now) => helpers.some((helper) => helper?.(now)),
    onData: (part) => page.data.push(part),
    onFinish: ({ finishReason }) => page.finishes.push(finishReason ?? null),
    onToolCall({ toolCall: { toolName, toolCallId } }) {
      page.calls.push(toolName);
      if (toolName in outputs) {
        page.chat.addToolResult({ tool: toolName, toolCallId, output: outputs[toolName] });
      }
    },
  });
  return page;
}

async function load(page) {
  const { api, id, headers, chat } = page;
  const messages = await (await fetch(`${api}/${id}/messages`, { headers })).json();
  if (messages.length) await ai.validateUIMessages?.({ messages });
  page.cursor = messages.at(-1)?.metadata.cursor ?? 0;
  chat.messages = messages;
}

const pause = () => new Promise((resolve) => setTimeout(resolve));

async function act(key, method, args) {
  if (method === "open") pages.set(key, open(args[0]));
  const page = pages.get(key);
  if (method === "load") await load(page);
  else if (method in page.chat) {
    page.open++;
    Promise.resolve(page.chat[method](...args.map((arg) => arg ?? undefined))).finally(async () => {
      await pause(); // What the chat sends by itself has begun by then.
      page.open--;
    });
  }
  await pause();
  const { chat, data, calls, finishes, posts } = page;
  const isBusy = page.open > 0 || ["submitted", "streaming"].includes(chat.status);
  return { messages: chat.messages, error: chat.error?.message, isBusy, data, calls, finishes, posts };
}

for await (const line of createInterface({ input: process.stdin })) {
  const answer = await act(...JSON.parse(line)).catch((error) => ({ failure: String(error) }));
  process.stdout.write(`${JSON.stringify(answer)}\n`);
}
process.exit();
