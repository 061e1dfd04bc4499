// @ts-check
// Prints a line for every report, and misses none while it is stopped.
//
//   npm install && node consumer.js CREDENTIALS.json
import { readFileSync } from "node:fs";
import { AckPolicy, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";

/** @typedef {{url: string, cert: string, key: string, ca: string, jetstream_api_prefix: string}} Context */
/** @typedef {{node: string, run_id: string, status: string, counts: {total: number}}} Report */

/** @type {Context} */
const context = JSON.parse(readFileSync(process.argv[2], "utf8"));
const conn = await connect({
  servers: context.url.split(","),
  tls: { certFile: context.cert, keyFile: context.key, caFile: context.ca, handshakeFirst: true },
  maxReconnectAttempts: -1,
  ignoreAuthErrorAbort: true,
});

const [stream, name] = ["BUNRAKU_EVENTS", "example-js"];
const manager = await jetstreamManager(conn, { apiPrefix: context.jetstream_api_prefix });
await manager.consumers.add(stream, {
  durable_name: name,
  filter_subject: "bunraku.event.report.stored.>",
  ack_policy: AckPolicy.Explicit,
});

const consumer = await manager.jetstream().consumers.get(stream, name);
for await (const message of await consumer.consume({ max_messages: 1 })) {
  /** @type {{data: Report}} */
  const { data: report } = message.json();
  console.log(report.node, report.run_id, report.status, report.counts.total);
  await message.ackAck();
}
