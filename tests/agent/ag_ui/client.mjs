// Plays turns against a URL with AG-UI's own client, which checks every event's shape and order, and reports what it holds.
import { HttpAgent } from "@ag-ui/client";

const [url, turns] = [process.argv[2], JSON.parse(process.argv[3])];
let report;
console.warn = console.error = (...words) => report.complaints.push(words.join(" "));

async function post(path, body) {
  const headers = { "content-type": "application/json" };
  return (await fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

// Moves to a fork that stops before the message at a position.
async function forked(agent, { at, ...fields }) {
  const thread = await post("fork", { threadId: agent.threadId, before: agent.messages.at(at).id, ...fields });
  return new HttpAgent({ url, threadId: thread.threadId, initialMessages: thread.messages });
}

let agent = new HttpAgent({ url, threadId: "t" });
for (const [number, { say, answers, fresh, tools, results, fork, cancelAt }] of turns.entries()) {
  const pending = report?.pendingToolCallIds;
  report = { events: [], complaints: [] };
  if (fresh) agent = new HttpAgent({ url, threadId: "t" });
  if (fork) agent = await forked(agent, fork);
  for (const [at, content] of (results ?? []).entries()) {
    agent.addMessage({ id: `r${number}-${at}`, role: "tool", toolCallId: pending[at], content });
  }
  if (say) agent.addMessage({ id: `u${number}`, role: "user", content: say });
  const resume = answers?.map((payload, at) => ({
    interruptId: agent.pendingInterrupts[at].id,
    ...(payload ? { status: "resolved", payload } : { status: "cancelled" }),
  }));

  const subscriber = {
    async onEvent({ event }) {
      report.events.push(event);
      if (event.type === cancelAt) report.cancel ??= await post("cancel", { threadId: agent.threadId });
    },
    onRunFinishedEvent({ outcome, pendingToolCallIds }) {
      Object.assign(report, { outcome, pendingToolCallIds });
    },
  };
  try {
    await agent.runAgent({ resume, tools }, subscriber);
  } catch (error) {
    report.complaints.push(error.message);
  }
  const stored = await (await fetch(`${url}threads/${agent.threadId}`)).json().catch(() => null);
  console.log(JSON.stringify({ ...report, messages: agent.messages, interrupts: agent.pendingInterrupts, stored }));
}
