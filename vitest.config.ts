import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineConfig } from "vitest/config";

/** These take long, and most hold many calls in real time, so they run one file at a time. */
const SLOW = [
  "test/evaluation/{command,network,remote}.test.ts",
  "test/workerd/{admission,drills,real-speech,rotation,speech}.test.ts",
  "test/testing/{check-stories,example}.test.ts",
  "test/phone/guard.test.ts",
  "test/simulation/jobs.test.ts",
  "test/hooks/{crashes,workerd}.test.ts",
  "test/dev/*.test.ts",
  "test/gemini-live/*.test.ts",
  "test/phone/outbound.test.ts",
  "test/a2a/{crashes,modes,workerd}.test.ts",
  "test/mcp/{command,workerd}.test.ts",
];

export default defineConfig({
  ssr: { resolve: { conditions: ["holdline-source", "node"] } },
  test: {
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Most tests wait on workerd, so two files fit side by side even on two cores.
    maxWorkers: 2,
    projects: [
      {
        extends: true,
        test: {
          name: "node",
          include: ["test/**/*.test.{ts,tsx}"],
          exclude: ["test/browser", "test/deploy", "test/shells", ...SLOW, "**/node_modules"],
        },
      },
      {
        extends: true,
        test: {
          name: "browser",
          include: ["test/browser/**/*.test.ts"],
          fileParallelism: false,
          retry: { count: 3, condition: /microphone underran/ },
        },
      },
      {
        extends: true,
        test: { name: "slow", include: SLOW, fileParallelism: false, testTimeout: 180_000 },
      },
      {
        // Each deploy starts Wrangler six times.
        extends: true,
        test: { name: "deploy", include: ["test/deploy/*.test.ts"], testTimeout: 300_000 },
      },
      {
        // These run inside workerd.
        plugins: [cloudflareTest({ wrangler: { configPath: "test/shells/wrangler.toml" } })],
        test: { name: "shells", include: ["test/shells/*.test.ts"], testTimeout: 60_000 },
      },
    ],
  },
});
