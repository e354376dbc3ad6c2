import { defineConfig } from "vite";

export default defineConfig({
  // The page is served at `console` and its files below it, under whatever prefix.
  base: "./",
  build: {
    outDir: "../../app/runwire/api/dist",
    assetsDir: "console",
    emptyOutDir: true,
    license: { fileName: "LICENSES.md" },
    // "use client" means nothing to a page with no server rendering.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  // The linked client has a React of its own, for its tests.
  resolve: { dedupe: ["react"] },
});
