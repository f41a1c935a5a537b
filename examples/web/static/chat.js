// The thread's state, and the AG-UI requests that change it.
import { draw, readJSON } from "./view.js";

const $ = (selector) => document.querySelector(selector);
const state = { messages: [], interrupts: [], answers: new Map(), open: new Set(), unfinished: false, error: "", run: null };
if (!location.hash) history.replaceState(null, "", `#${crypto.randomUUID()}`);
const threadId = location.hash.slice(1);

function render() {
  const main = $("main");
  const following = main.scrollHeight - main.scrollTop - main.clientHeight < 80;
  draw($("#log"), state, answer);
  const stopped = state.unfinished && !state.run;
  $("#welcome").hidden = state.messages.length > 0;
  $("#notice").hidden = !state.error && !stopped;
  $("#notice span").textContent = state.error || "This run has not finished.";
  $("#continue").hidden = !stopped;
  $("#send").hidden = $("#send").disabled = Boolean(state.run);
  $("#stop").hidden = !state.run;
  $("#log").ariaBusy = Boolean(state.run);
  if (following) main.scrollTop = main.scrollHeight;
}

function message(id, role) {
  let found = state.messages.find((other) => other.id === id);
  if (!found) state.messages.push((found = { id, role }));
  return found;
}

const append = (target, key, delta) => (target[key] = (target[key] ?? "") + delta);
const call = (id) => state.messages.flatMap((m) => m.toolCalls ?? []).find((other) => other.id === id);

const handlers = {
  RUN_STARTED: () => (state.interrupts = []),
  MESSAGES_SNAPSHOT: (event) => (state.messages = event.messages),
  TEXT_MESSAGE_CONTENT: (event) => append(message(event.messageId, "assistant"), "content", event.delta),
  REASONING_MESSAGE_CONTENT: (event) => append(message(event.messageId, "reasoning"), "content", event.delta),
  TOOL_CALL_START(event) {
    const started = { id: event.toolCallId, function: { name: event.toolCallName, arguments: "" } };
    (message(event.parentMessageId, "assistant").toolCalls ??= []).push(started);
    state.open.add(started.id);
  },
  TOOL_CALL_ARGS: (event) => append(call(event.toolCallId).function, "arguments", event.delta),
  TOOL_CALL_END: (event) => state.open.delete(event.toolCallId),
  TOOL_CALL_RESULT: ({ messageId, toolCallId, content }) => Object.assign(message(messageId, "tool"), { toolCallId, content }),
  RUN_ERROR: (event) => (state.error = event.message),
};

async function request(path, options) {
  const response = await fetch(path, options);
  if (response.ok) return response;
  throw new Error((await response.json().catch(() => ({}))).message ?? `The server answered ${response.status}.`);
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done; ) {
    const frames = (rest + read.value).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) yield readJSON(frame.slice("data:".length));
  }
}

async function load() {
  try {
    Object.assign(state, readJSON(await (await request(`agent/threads/${encodeURIComponent(threadId)}`)).text()));
  } catch (error) {
    state.error ||= error.message;
  }
}

// The server has the history, so a request holds only what is new.
async function run(input) {
  Object.assign(state, { run: new AbortController(), error: "" });
  render();
  try {
    const body = { threadId, runId: crypto.randomUUID(), messages: [], forwardedProps: { model: $("#model").value }, ...input };
    const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    for await (const event of events(await request("agent/", { ...options, signal: state.run.signal }))) {
      handlers[event.type]?.(event);
      state.drawing ??= requestAnimationFrame(() => ((state.drawing = null), render()));
    }
  } catch (error) {
    if (error.name !== "AbortError") state.error = error.message;
  }
  await load();
  state.run = null;
  state.open.clear();
  state.answers.clear();
  render();
}

// A resume answers every interrupt at once, so answers wait here for the last.
function answer(interruptId, payload) {
  if (state.run) return;
  state.answers.set(interruptId, { interruptId, status: "resolved", payload });
  if (state.interrupts.every(({ id }) => state.answers.has(id))) run({ resume: [...state.answers.values()] });
  else render();
}

async function say(content) {
  if (state.run || !content.trim()) return;
  const said = { id: crypto.randomUUID(), role: "user", content };
  $("#text").value = "";
  $("main").scrollTop = $("main").scrollHeight;
  await run({ messages: [said], resume: state.interrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" })) });
  if (!state.messages.some(({ id }) => id === said.id)) $("#text").value ||= content;
}

// The second click of a double click may land on a button that has just appeared.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);
addEventListener("hashchange", () => location.reload());
$("#composer").onsubmit = (event) => (event.preventDefault(), say($("#text").value));
$("#stop").onclick = () => state.run?.abort();
$("#continue").onclick = () => state.run || run({});
$("#new").onclick = () => (location.hash = crypto.randomUUID());
$("#model").onchange = () => localStorage.setItem("model.v1", $("#model").value);
for (const button of document.querySelectorAll("#welcome button")) button.onclick = () => say(button.textContent);

const settings = await (await request("settings")).json();
$("#model").append(...settings.models.map((name) => new Option(name, name, false, name === localStorage.getItem("model.v1"))));
$("#scripted").hidden = !settings.scripted;
await load();
render();
