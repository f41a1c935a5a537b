// What each AG-UI event does to the page's copy of the thread.

export function applyEvent(state, event) {
  handlers[event.type]?.(state, event);
}

const handlers = {
  RUN_STARTED(state) {
    state.running = true;
    state.interrupts = [];
  },
  MESSAGES_SNAPSHOT(state, event) {
    state.messages = event.messages;
  },
  TEXT_MESSAGE_CONTENT(state, event) {
    appendContent(state, event, "assistant");
  },
  REASONING_MESSAGE_CONTENT(state, event) {
    appendContent(state, event, "reasoning");
  },
  TOOL_CALL_START(state, event) {
    const message = findOrAddMessage(state, event.parentMessageId, "assistant");
    message.toolCalls ??= [];
    message.toolCalls.push({ id: event.toolCallId, function: { name: event.toolCallName, arguments: "" } });
  },
  TOOL_CALL_ARGS(state, event) {
    const calls = state.messages.flatMap((message) => message.toolCalls ?? []);
    calls.find((call) => call.id === event.toolCallId).function.arguments += event.delta;
  },
  TOOL_CALL_RESULT(state, event) {
    const message = findOrAddMessage(state, event.messageId, "tool");
    message.toolCallId = event.toolCallId;
    message.content = event.content;
  },
  CUSTOM(state, event) {
    if (event.name === "toolcall:calls") Object.assign(state.calls, event.value);
  },
  RUN_ERROR(state, event) {
    state.problem = event.message;
  },
};

function appendContent(state, event, role) {
  const message = findOrAddMessage(state, event.messageId, role);
  message.content ??= "";
  message.content += event.delta;
}

function findOrAddMessage(state, id, role) {
  let message = state.messages.find((other) => other.id === id);
  if (!message) {
    message = { id, role };
    state.messages.push(message);
  }
  return message;
}
