// A tool call's card. Its status is the server's word: the page never infers one.
import { element, textOf } from "./dom.js";
import { isObject, previewJSON, toText, tryReadJSON } from "./json.js";
import { problemsByField } from "./problems.js";
import { ReviewBar } from "./review.js";

const STATUS_LABELS = {
  pending: "Pending",
  needs_approval: "Needs approval",
  needs_input: "Needs an answer",
  running: "Running",
  done: "Done",
  failed: "Failed",
  rejected: "Rejected",
  not_run: "Not run",
  in_doubt: "Outcome unknown",
};
const NUMBER = /^-?\d+(\.\d+)?$/;

export class CallCard {
  #thread;
  #content = element("div", "");
  #drawn; // The JSON of what the content shows.
  #review;

  constructor(thread) {
    this.#thread = thread;
    this.node = element("article", "call", this.#content);
    this.node.tabIndex = -1; // It takes the focus from its buttons once they have been used.
  }

  update(call) {
    const interrupt = this.#thread.interrupts.find((other) => other.toolCallId === call.id);
    const details = callDetails(call, interrupt, this.#thread);
    const json = JSON.stringify(details);
    if (json !== this.#drawn) {
      this.#drawn = json;
      this.node.className = `call ${details.status}`;
      this.node.ariaLabel = `${details.name}: ${STATUS_LABELS[details.status]}`;
      this.#content.replaceChildren(...content(details));
    }
    this.#updateReview(interrupt);
  }

  #updateReview(interrupt) {
    if (this.#review && this.#review.interrupt.id !== interrupt?.id) {
      if (this.node.contains(document.activeElement)) this.node.focus();
      this.#review.node.remove();
      this.#review = undefined;
    }
    if (interrupt && !this.#review) {
      this.#review = new ReviewBar(interrupt, this.#thread);
      this.node.append(this.#review.node);
    }
    this.#review?.update();
  }
}

function callDetails(call, interrupt, thread) {
  const { name, arguments: rawArgs } = call.function;
  const stored = thread.calls[call.id];
  if (!stored) return { name, status: "pending", rawArgs, args: previewJSON(rawArgs) };

  // A reviewer sees what the tool will get: with its defaults, and with any change that middleware has made.
  let args = interrupt?.metadata.resolved_args ?? stored.args;
  if (typeof args === "string") args = tryReadJSON(args); // An invalid call has only its text.
  const { status, originalArgs } = stored;
  return { name, status, rawArgs, args, originalArgs, output: outputOf(call, stored, thread) };
}

// Any other call's result, like the note of an edit that comes before one, is written for the model.
function outputOf(call, { status, originalArgs }, thread) {
  const result = thread.messages.find((message) => message.toolCallId === call.id);
  if (!result || !["done", "failed"].includes(status)) return "";
  const text = textOf(result.content);
  return originalArgs ? text.replace(/^A reviewer edited this call\..*\n\n/, "") : text;
}

function content({ name, status, rawArgs, args, originalArgs, output }) {
  const heading = element("h2", "", element("code", "", name), element("span", "pill", STATUS_LABELS[status]));
  const problems = status === "failed" ? problemsByField(output, args) : new Map();
  const parts = [heading, fieldList("arguments", args, rawArgs, { originalArgs, problems })];
  if (output && problems.size === 0) parts.push(fieldList("result", tryReadJSON(output), output));
  return parts;
}

// Shows an object as a list of its fields, and anything else as its raw text.
function fieldList(className, fields, rawText, { originalArgs, problems } = {}) {
  if (!isObject(fields)) return element("pre", className, rawText);
  const list = element("dl", className);
  for (const [name, value] of Object.entries(fields)) {
    const text = toText(value);
    const description = element("dd", "", element("span", NUMBER.test(text) ? "number" : "", text));
    const before = toText(originalArgs?.[name] ?? value);
    if (before !== text) description.append(" ", element("span", "was", "was ", element("del", "", before)));
    if (problems?.has(name)) description.append(element("span", "problem", problems.get(name)));
    list.append(element("dt", "", name), description);
  }
  return list;
}
