/** The real consumer on the real Queue, behind a gate that asks the test what befalls each message. */
import { createLedger } from "holdline/durable-objects";
import app from "./app.ts";

const { Ledger, Directory, consumer } = createLedger(app);
export { Directory, Ledger };

type Batch = Parameters<typeof consumer.queue>[0];

async function gate(batch: Batch, message: Batch["messages"][number], env: object): Promise<void> {
  const body = JSON.stringify({ ...message.body, queue: batch.queue });
  const fate = await (await fetch("http://queue.invalid", { method: "POST", body })).json();
  if (fate === "lose") return message.ack();
  if (fate === "fail") return message.retry();
  if (fate === "delay") return message.retry({ delaySeconds: 1 });
  // The first verdict on a message counts, so this one is consumed and then comes again.
  if (fate === "double") message.retry();
  await consumer.queue({ ...batch, queue: batch.queue, messages: [message] }, env);
}

export default {
  async queue(batch: Batch, env: object): Promise<void> {
    await Promise.all(batch.messages.map((message) => gate(batch, message, env)));
  },
};
