// Draws a thread.
import { element } from "./dom.js";
import { isObject, previewJSON, tryReadJSON } from "./json.js";
import { reviewBar } from "./review.js";

const STATUS_LABELS = {
  streaming: "Writing arguments",
  running: "Running",
  waiting: "Needs approval",
  doubt: "Outcome unknown",
  answered: "Answered",
  done: "Done",
  failed: "Error",
  stopped: "Stopped",
};

// The nodes that are in the log, by the JSON of what each shows.
let drawnNodes = new Map();

// Updates the log. A row that has not changed keeps its node, and with it any selection or half-made edit.
export function draw(log, state, answer) {
  const nodes = new Map();
  for (const { data, makeNode } of rows(state, answer)) {
    const key = JSON.stringify(data);
    nodes.set(key, drawnNodes.get(key) ?? makeNode());
  }

  for (const [key, node] of drawnNodes) {
    if (!nodes.has(key)) node.remove();
  }
  [...nodes.values()].forEach((node, index) => {
    const current = log.children[index] ?? null;
    if (current !== node) log.insertBefore(node, current);
  });
  drawnNodes = nodes;
}

// Yields each row as the data that it shows, and a function that makes its node.
function* rows(state, answer) {
  let lastAuthor;
  for (const { id, role, content, toolCalls, metadata } of state.messages) {
    if (role === "user") yield paragraphRow(id, "user", textOf(content));
    if (role === "reasoning") yield paragraphRow(id, "reasoning", content);
    if (role !== "assistant") continue;

    const author = authorOf(metadata);
    if (author && author !== lastAuthor) {
      yield { data: [id, author], makeNode: () => element("p", "by", element("span", "", author)) };
      lastAuthor = author;
    }
    if (content) yield paragraphRow(id, "assistant", content);
    for (const call of toolCalls ?? []) {
      const details = callDetails(call, state);
      yield { data: [call.id, details], makeNode: () => callCard(details, answer) };
    }
  }
}

function paragraphRow(id, className, text) {
  return { data: [id, text], makeNode: () => element("p", className, text) };
}

function authorOf(metadata) {
  if (!metadata) return undefined;
  const suffix = metadata.scripted ? " · scripted" : "";
  return `${metadata.model}${suffix}`;
}

function textOf(content) {
  if (!Array.isArray(content)) return content;
  return content.map((part) => part.text ?? `[${part.type}]`).join("\n");
}

function callDetails(call, state) {
  const result = state.messages.find((message) => message.toolCallId === call.id);
  const interrupt = state.interrupts.find((other) => other.toolCallId === call.id);
  const argumentsText = interrupt ? argumentsToReview(interrupt) : call.function.arguments;
  const status = callStatus(call, result, interrupt, state);
  return { name: call.function.name, argumentsText, result, interrupt, status };
}

// A reviewer sees what the tool will get: with its defaults, and with any change that middleware has made.
function argumentsToReview({ metadata }) {
  return JSON.stringify(metadata.resolved_args ?? metadata.args);
}

function callStatus(call, result, interrupt, state) {
  if (state.streamingCalls.has(call.id)) return "streaming";
  if (result) return result.error ? "failed" : "done";
  if (!interrupt) return state.run ? "running" : "stopped";
  if (state.answers.has(interrupt.id)) return "answered";
  return interrupt.reason === "tool_call" ? "waiting" : "doubt";
}

function callCard({ name, argumentsText, result, interrupt, status }, answer) {
  const pill = element("span", "pill", STATUS_LABELS[status]);
  const heading = element("h3", "", element("code", "", name), pill);
  const args = status === "streaming" ? previewJSON(argumentsText) : tryReadJSON(argumentsText);
  const card = element("article", `call ${status}`, heading, fieldList(args, argumentsText, "arguments"));

  if (result) {
    const output = textOf(result.content);
    card.append(fieldList(tryReadJSON(output), output, "result"));
  }
  if (interrupt && status !== "answered") {
    card.append(reviewBar(interrupt, answer));
  }
  return card;
}

// Shows an object as a list of its fields, and anything else as its raw text.
function fieldList(value, rawText, className) {
  if (!isObject(value)) return element("pre", className, rawText);
  const list = element("dl", className);
  for (const [name, field] of Object.entries(value)) {
    const text = typeof field === "string" ? field : JSON.stringify(field);
    list.append(element("dt", "", name), element("dd", typeof field, text));
  }
  return list;
}
