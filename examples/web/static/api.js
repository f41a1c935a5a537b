// The requests to the server.
import { readJSON } from "./json.js";

const TIMEOUT_MS = 30_000; // For any request but a run.
const GATEWAY_STATUSES = [502, 503, 504]; // A proxy's answers when the server behind it has gone.

// There was no answer, or only part of one. The server may still have acted on the request.
export class ConnectionLost extends Error {}

export class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export function getSettings() {
  return getJSON("settings");
}

export function getThread(threadId) {
  return getJSON(`agent/threads/${encodeURIComponent(threadId)}`);
}

export async function cancelRun(threadId) {
  await post("agent/cancel", { threadId }, AbortSignal.timeout(TIMEOUT_MS));
}

// Starts a run, and yields its AG-UI events. The server has the history, so `input` holds only what is new.
export async function* streamRun(threadId, input, signal) {
  const response = await post("agent/", { threadId, runId: crypto.randomUUID(), messages: [], ...input }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinishedFrame = "";
  while (true) {
    const { done, value } = await reader.read().catch(connectionLost);
    if (done) connectionLost();

    const frames = (unfinishedFrame + value).split("\n\n");
    unfinishedFrame = frames.pop();
    for (const frame of frames) {
      const event = readJSON(frame.slice("data:".length));
      yield event;
      if (event.type === "RUN_FINISHED" || event.type === "RUN_ERROR") return;
    }
  }
}

async function getJSON(path) {
  const response = await request(path, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  return readJSON(await response.text().catch(connectionLost));
}

function post(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(body), signal });
}

async function request(path, options) {
  const response = await fetch(path, options).catch(connectionLost);
  if (response.ok) return response;
  if (GATEWAY_STATUSES.includes(response.status)) connectionLost();
  const problem = await response.json().catch(() => ({}));
  throw new Refused(problem.message ?? `The server answered ${response.status}.`, response.status);
}

function connectionLost() {
  throw new ConnectionLost("Connection lost.");
}
