// Draws a thread. Strings enter the page only through append(), which makes text nodes and never parses HTML.

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const button = (label, className, onclick) => Object.assign(el("button", className, label), { type: "button", onclick });
const textOf = (content) => (Array.isArray(content) ? content.map((part) => part.text ?? `[${part.type}]`).join("\n") : content);
const isObject = (value) => value?.constructor === Object;

// A long integer, such as an account's number, keeps its digits. A browser that cannot do that throws, and never rounds.
export const readJSON = (text) =>
  JSON.parse(text, (_, value, context) => (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER ? JSON.rawJSON(context.source) : value));

function parse(text) {
  try {
    return readJSON(text);
  } catch {
    return undefined;
  }
}

// The object that unfinished JSON has begun to describe. It is for the eye only, and is never sent back.
function preview(text) {
  const closers = [];
  let [quoted, escaped, best] = [false, false, "{}"];
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (quoted) [quoted, escaped] = [escaped || char !== '"', !escaped && char === "\\"];
    else if (char === '"') quoted = true;
    else if ("{[".includes(char)) closers.unshift(char === "{" ? "}" : "]");
    else if ("}]".includes(char)) closers.shift();
    else if (char === ",") best = text.slice(0, at) + closers.join("");
  }
  const whole = quoted ? text.replace(/\\(u[0-9a-f]{0,3})?$/i, "") + '"' : text.replace(/\.$/, "");
  return parse(whole + closers.join("")) ?? parse(best);
}

function fields(value, raw, className) {
  if (!isObject(value)) return el("pre", className, raw);
  const row = ([key, item]) => [el("dt", "", key), el("dd", typeof item, typeof item === "string" ? item : JSON.stringify(item))];
  return el("dl", className, ...Object.entries(value).flatMap(row));
}

const drafts = new Map(); // What was typed outlives an answer that the server refuses.

function review({ id, reason, message, metadata }, answer) {
  const bar = el("div", "review");
  const ask = (label, initial, verb, read) => {
    const input = Object.assign(el("textarea", ""), { ariaLabel: label, rows: initial.split("\n").length + 1 });
    input.value = drafts.get(id + label) ?? initial;
    input.oninput = () => drafts.set(id + label, input.value);
    const fault = el("span", "prompt");
    const submit = () => {
      const payload = read(input.value);
      if (payload === undefined) fault.textContent = "That is not a JSON object.";
      else answer(id, payload);
    };
    bar.replaceChildren(el("span", "prompt", label), input, fault, button("Back", "", choose), button(verb, "primary", submit));
    input.focus();
  };
  const edited = (text) => (isObject(parse(text)) ? { approved: true, editedArgs: parse(text) } : undefined);
  const doubt = reason === "toolcall:tool_in_doubt";
  const choices = {
    reject: button(doubt ? "Do not run again" : "Reject", "danger", () => answer(id, { approved: false })),
    respond: button(doubt ? "It went through" : "Answer", "", () => ask("Its result", "", "Use this result", (result) => ({ approved: false, result }))),
    edit: button("Edit", "", () => ask("Arguments", JSON.stringify(metadata.args, null, 2), "Approve edited", edited)),
    approve: button(doubt ? "Run again" : "Approve", doubt ? "" : "primary", () => answer(id, { approved: true })),
  };
  function choose() {
    const offered = Object.keys(choices).filter((name) => metadata.decisions.includes(name));
    bar.replaceChildren(el("span", "prompt", message), ...offered.map((name) => choices[name]));
  }
  choose();
  return bar;
}

const STATUS = {
  streaming: "Writing arguments", running: "Running", waiting: "Needs approval", doubt: "Outcome unknown",
  answered: "Answered", done: "Done", failed: "Error", stopped: "Stopped",
};

function callState({ id, function: { name, arguments: text } }, state) {
  const result = state.messages.find((message) => message.toolCallId === id);
  const asked = state.interrupts.find((interrupt) => interrupt.toolCallId === id);
  let status = state.run ? "running" : "stopped";
  if (state.open.has(id)) status = "streaming";
  else if (result) status = result.error ? "failed" : "done";
  else if (asked) status = state.answers.has(asked.id) ? "answered" : asked.reason === "tool_call" ? "waiting" : "doubt";
  // A reviewer sees the arguments that will run, which middleware may have changed.
  return { name, text: asked ? JSON.stringify(asked.metadata.args) : text, result, asked, status };
}

function card({ name, text, result, asked, status }, answer) {
  const output = result && textOf(result.content);
  return el("article", `call ${status}`,
    el("h3", "", el("code", "", name), el("span", "pill", STATUS[status])),
    fields(status === "streaming" ? preview(text) : parse(text), text, "arguments"),
    result && fields(parse(output), output, "result"),
    asked && status !== "answered" && review(asked, answer));
}

function* rows(state, answer) {
  let last;
  for (const { id, role, content, toolCalls, metadata } of state.messages) {
    if (role === "user") yield [[id, content], () => el("p", "user", textOf(content))];
    if (role === "reasoning") yield [[id, content], () => el("p", "reasoning", content)];
    if (role !== "assistant") continue;
    const by = metadata && `${metadata.model}${metadata.scripted ? " · scripted" : ""}`;
    if (by && by !== last) yield [[id, by], () => el("p", "by", el("span", "", by))];
    last = by ?? last;
    if (content) yield [[id, content], () => el("p", "assistant", content)];
    for (const call of toolCalls ?? []) {
      const shown = callState(call, state);
      yield [[call.id, shown], () => card(shown, answer)];
    }
  }
}

let drawn = new Map();

// A row that has not changed keeps its node, and with it any selection or half-made edit.
export function draw(log, state, answer) {
  const next = new Map();
  for (const [data, make] of rows(state, answer)) {
    const key = JSON.stringify(data);
    next.set(key, drawn.get(key) ?? make());
  }
  for (const [key, node] of drawn) if (!next.has(key)) node.remove();
  [...next.values()].forEach((node, at) => log.children[at] === node || log.insertBefore(node, log.children[at] ?? null));
  drawn = next;
}
