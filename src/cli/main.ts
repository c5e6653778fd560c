#!/usr/bin/env node
import { Command } from "commander";
import { devCommand } from "./dev.ts";

const program = new Command("holdline")
  .description("Durable Gemini Live voice agents on Cloudflare.")
  .addCommand(devCommand);

try {
  await program.parseAsync();
} catch (error) {
  console.error(`holdline: ${error instanceof Error ? error.message : String(error)}`);
  process.exit(1);
}
