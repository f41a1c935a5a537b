// The thread's state, and the AG-UI requests that change it.
import { readJSON } from "./json.js";
import { draw } from "./view.js";

const MODEL_STORAGE_KEY = "model.v1";
const FOLLOW_DISTANCE = 80; // Within this many pixels of the end, the page scrolls as the thread grows.

const $ = (selector) => document.querySelector(selector);

const state = {
  // These three come from the server.
  messages: [],
  interrupts: [],
  unfinished: false,

  answers: new Map(), // Answers that have not been sent yet, by the id of their interrupt.
  streamingCalls: new Set(), // The ids of the calls whose arguments are still arriving.
  error: "",
  run: null, // The AbortController of the run in progress.
};

if (!location.hash) history.replaceState(null, "", `#${crypto.randomUUID()}`);
const threadId = location.hash.slice(1);

// Drawing

function render() {
  const main = $("main");
  const distanceToEnd = main.scrollHeight - main.scrollTop - main.clientHeight;
  const running = Boolean(state.run);
  const stopped = state.unfinished && !running;

  draw($("#log"), state, answer);
  $("#log").ariaBusy = running;
  $("#welcome").hidden = state.messages.length > 0;
  $("#notice").hidden = !state.error && !stopped;
  $("#notice span").textContent = state.error || "This run has not finished.";
  $("#continue").hidden = !stopped;
  $("#send").hidden = running;
  $("#send").disabled = running;
  $("#stop").hidden = !running;

  if (distanceToEnd < FOLLOW_DISTANCE) scrollToEnd();
}

let renderIsScheduled = false;

function renderAtNextFrame() {
  if (renderIsScheduled) return;
  renderIsScheduled = true;
  requestAnimationFrame(() => {
    renderIsScheduled = false;
    render();
  });
}

function scrollToEnd() {
  const main = $("main");
  main.scrollTop = main.scrollHeight;
}

// Events

function findOrAddMessage(id, role) {
  let message = state.messages.find((other) => other.id === id);
  if (!message) {
    message = { id, role };
    state.messages.push(message);
  }
  return message;
}

function findCall(id) {
  const calls = state.messages.flatMap((message) => message.toolCalls ?? []);
  return calls.find((call) => call.id === id);
}

function appendContent(event, role) {
  const message = findOrAddMessage(event.messageId, role);
  message.content ??= "";
  message.content += event.delta;
}

const eventHandlers = {
  RUN_STARTED() {
    state.interrupts = [];
  },
  MESSAGES_SNAPSHOT(event) {
    state.messages = event.messages;
  },
  TEXT_MESSAGE_CONTENT(event) {
    appendContent(event, "assistant");
  },
  REASONING_MESSAGE_CONTENT(event) {
    appendContent(event, "reasoning");
  },
  TOOL_CALL_START(event) {
    const message = findOrAddMessage(event.parentMessageId, "assistant");
    message.toolCalls ??= [];
    message.toolCalls.push({ id: event.toolCallId, function: { name: event.toolCallName, arguments: "" } });
    state.streamingCalls.add(event.toolCallId);
  },
  TOOL_CALL_ARGS(event) {
    findCall(event.toolCallId).function.arguments += event.delta;
  },
  TOOL_CALL_END(event) {
    state.streamingCalls.delete(event.toolCallId);
  },
  TOOL_CALL_RESULT(event) {
    const message = findOrAddMessage(event.messageId, "tool");
    message.toolCallId = event.toolCallId;
    message.content = event.content;
  },
  RUN_ERROR(event) {
    state.error = event.message;
  },
};

// Requests

async function request(path, options) {
  const response = await fetch(path, options);
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.message ?? `The server answered ${response.status}.`);
}

async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinishedFrame = "";
  while (true) {
    const { done, value } = await reader.read();
    if (done) return;
    const frames = (unfinishedFrame + value).split("\n\n");
    unfinishedFrame = frames.pop();
    for (const frame of frames) yield readJSON(frame.slice("data:".length));
  }
}

async function loadThread() {
  try {
    const response = await request(`agent/threads/${encodeURIComponent(threadId)}`);
    const thread = readJSON(await response.text());
    Object.assign(state, thread);
  } catch (error) {
    state.error ||= error.message;
  }
}

// The server has the history, so a request holds only what is new.
function startRun(input, signal) {
  const body = {
    threadId,
    runId: crypto.randomUUID(),
    messages: [],
    forwardedProps: { model: $("#model").value },
    ...input,
  };
  return request("agent/", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal,
  });
}

async function run(input) {
  state.run = new AbortController();
  state.error = "";
  render();

  try {
    const response = await startRun(input, state.run.signal);
    for await (const event of readEvents(response)) {
      eventHandlers[event.type]?.(event);
      renderAtNextFrame();
    }
  } catch (error) {
    if (error.name !== "AbortError") state.error = error.message;
  }

  await loadThread();
  state.run = null;
  state.streamingCalls.clear();
  state.answers.clear();
  render();
}

// What the user does

// A resume answers every interrupt at once, so answers wait here for the last.
function answer(interruptId, payload) {
  if (state.run) return;
  state.answers.set(interruptId, { interruptId, status: "resolved", payload });
  const allAnswered = state.interrupts.every((interrupt) => state.answers.has(interrupt.id));
  if (allAnswered) {
    run({ resume: [...state.answers.values()] });
  } else {
    render();
  }
}

async function say(content) {
  if (state.run || !content.trim()) return;
  $("#text").value = "";
  scrollToEnd();

  const message = { id: crypto.randomUUID(), role: "user", content };
  const cancellations = state.interrupts.map((interrupt) => ({ interruptId: interrupt.id, status: "cancelled" }));
  await run({ messages: [message], resume: cancellations });

  // If the server refused the message, the user gets the text back.
  const wasStored = state.messages.some((other) => other.id === message.id);
  if (!wasStored) $("#text").value ||= content;
}

// The second click of a double click may land on a button that has just appeared.
function ignoreRepeatedClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

function connectControls() {
  addEventListener("click", ignoreRepeatedClick, { capture: true });
  addEventListener("hashchange", () => location.reload());
  $("#composer").onsubmit = (event) => {
    event.preventDefault();
    say($("#text").value);
  };
  $("#stop").onclick = () => state.run?.abort();
  $("#continue").onclick = () => {
    if (!state.run) run({});
  };
  $("#new").onclick = () => {
    location.hash = crypto.randomUUID();
  };
  $("#model").onchange = () => localStorage.setItem(MODEL_STORAGE_KEY, $("#model").value);
  for (const suggestion of document.querySelectorAll("#welcome button")) {
    suggestion.onclick = () => say(suggestion.textContent);
  }
}

async function loadSettings() {
  const response = await request("settings");
  const settings = await response.json();
  const lastChoice = localStorage.getItem(MODEL_STORAGE_KEY);
  const options = settings.models.map((name) => new Option(name, name, false, name === lastChoice));
  $("#model").append(...options);
  $("#scripted").hidden = !settings.scripted;
}

connectControls();
await loadSettings();
await loadThread();
render();
