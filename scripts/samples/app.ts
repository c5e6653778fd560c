/** Stands for the reader's own app, in samples that import it. */
import { agent, defineApp } from "holdline";

export default defineApp({ agents: [agent({ name: "support", instruction: "Help the caller." })] });
