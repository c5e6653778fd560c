export { createGateway, type Gateway } from "./gateway-worker.ts";
export { createLedger, type LedgerWorker } from "./ledger-worker.ts";
