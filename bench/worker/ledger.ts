import { createLedger } from "holdline/durable-objects";
import app from "../app.ts";
import { withBatches } from "./batches.ts";

const ledger = createLedger(app);

export const { Ledger } = ledger;
export const Directory = withBatches(ledger.Directory);
export default ledger.consumer;
