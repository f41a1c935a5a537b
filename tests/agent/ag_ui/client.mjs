// Plays turns against a URL with AG-UI's own client, which checks every event's shape and order, and reports what it holds.
import { HttpAgent } from "@ag-ui/client";

const [url, turns] = [process.argv[2], JSON.parse(process.argv[3])];
let report;
console.warn = console.error = (...words) => report.complaints.push(words.join(" "));

let agent = new HttpAgent({ url, threadId: "t" });
for (const [number, { say, answers, fresh }] of turns.entries()) {
  report = { events: [], complaints: [] };
  if (fresh) agent = new HttpAgent({ url, threadId: "t" });
  if (say) agent.addMessage({ id: `u${number}`, role: "user", content: say });
  const resume = answers?.map((payload, at) => ({
    interruptId: agent.pendingInterrupts[at].id,
    ...(payload ? { status: "resolved", payload } : { status: "cancelled" }),
  }));
  try {
    await agent.runAgent({ resume }, { onEvent: ({ event }) => void report.events.push(event) });
  } catch (error) {
    report.complaints.push(error.message);
  }
  const stored = await (await fetch(`${url}threads/t`)).json().catch(() => null);
  console.log(JSON.stringify({ ...report, messages: agent.messages, interrupts: agent.pendingInterrupts, stored }));
}
