import { defineConfig } from "vite";

export default defineConfig({
  // The client is a link to a folder with packages of its own. It must extend the page's copy.
  resolve: { dedupe: ["@ag-ui/client"] },
  build: {
    chunkSizeWarningLimit: 3000,
    reportCompressedSize: false,
    rolldownOptions: {
      input: ["index.html", "test/index.html"],
      checks: { moduleLevelDirective: false },
    },
  },
});
