import { defineConfig } from "vite";

export default defineConfig({
  // The client is a link to a folder with packages of its own. It must extend CopilotKit's copy.
  resolve: { dedupe: ["@ag-ui/client"] },
  build: {
    // CopilotKit's Markdown brings a highlighter and diagrams, which load only when used.
    chunkSizeWarningLimit: 3000,
    reportCompressedSize: false,
    rolldownOptions: {
      input: ["index.html", "test/index.html"],
      checks: { moduleLevelDirective: false },
    },
  },
});
