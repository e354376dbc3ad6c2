/** An MCP server with one app: a counter whose button calls a tool, and then tells the agent. */

import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

const APP = "ui://counter";
const PAGE = `<button>Count</button><output></output><script>
  const waiting = new Map();
  const send = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
  const ask = (method, params) =>
    new Promise((resolve) => send({ id: waiting.set(waiting.size + 1, resolve).size, method, params }));
  const show = ({ content }) => (document.querySelector("output").textContent = content[0].text);
  addEventListener("message", ({ data }) => {
    if (data.method === "ui/notifications/tool-result") show(data.params);
    else if (!data.method) waiting.get(data.id)?.(data.result);
  });
  document.querySelector("button").onclick = async () => {
    const text = show(await ask("tools/call", { name: "count", arguments: {} }));
    ask("ui/message", { role: "user", content: [{ type: "text", text }] });
  };
  const appInfo = { name: "counter", version: "1" };
  ask("ui/initialize", { appInfo, appCapabilities: {}, protocolVersion: "2026-01-26" }).then(() =>
    send({ method: "ui/notifications/initialized" }),
  );
</script>`;

let opened = 0;
const saying = (text) => ({ content: [{ type: "text", text }] });

function counter() {
  const server = new McpServer({ name: "counter", version: "1" });
  const withApp = { description: "Show a counter.", _meta: { ui: { resourceUri: APP } } };
  server.registerTool("open_counter", withApp, () => saying(`Counter ${++opened}`));
  server.registerTool("count", { description: "Count." }, () => saying("Counted one"));
  server.registerResource("counter", APP, {}, () => ({
    contents: [{ uri: APP, mimeType: "text/html;profile=mcp-app", text: PAGE }],
  }));
  return server;
}

createServer(async (request, response) => {
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await counter().connect(transport);
  await transport.handleRequest(request, response);
}).listen(Number(process.env.MCP_PORT), "127.0.0.1");
