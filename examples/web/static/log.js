// Draws a thread's messages.
import { CallCard } from "./card.js";
import { element, textOf } from "./dom.js";

// The rows that are in the log, by key. A row keeps its node, and with it the focus and any half-made edit.
let drawnRows = new Map();

export function drawLog(log, thread) {
  const rows = new Map();
  for (const { key, create, data } of describeRows(thread)) {
    const row = drawnRows.get(key) ?? create();
    row.update(data);
    rows.set(key, row);
  }

  for (const [key, row] of drawnRows) {
    if (!rows.has(key)) row.node.remove();
  }
  [...rows.values()].forEach((row, index) => {
    const current = log.children[index] ?? null;
    if (current !== row.node) log.insertBefore(row.node, current);
  });
  drawnRows = rows;
}

function* describeRows(thread) {
  let lastAuthor;
  for (const { id, role, content, toolCalls, metadata } of thread.messages) {
    if (role === "user" || role === "reasoning") yield paragraph(id, role, textOf(content));
    if (role !== "assistant") continue;

    const author = authorOf(metadata);
    if (author && author !== lastAuthor) {
      yield paragraph(id, "by", author);
      lastAuthor = author;
    }
    if (content) yield paragraph(id, role, content);
    for (const call of toolCalls ?? []) {
      yield { key: `call ${call.id}`, create: () => new CallCard(thread), data: call };
    }
  }
}

function paragraph(messageId, className, text) {
  return { key: `${className} ${messageId}`, create: () => new Paragraph(className), data: text };
}

class Paragraph {
  constructor(className) {
    this.node = element("p", className);
  }

  update(text) {
    if (this.node.textContent !== text) this.node.textContent = text;
  }
}

function authorOf(metadata) {
  if (!metadata) return undefined;
  const suffix = metadata.scripted ? " · scripted" : "";
  return `${metadata.model}${suffix}`;
}
