// The page's copy of a thread, and the actions that change it. The server's copy is the truth.
import { ConnectionLost, Refused, cancelRun, getThread, streamRun } from "./api.js";
import { applyEvent } from "./events.js";

const POLL_MS = 750;
const CAUGHT_UP = "This chat had moved on elsewhere, so nothing was sent. It is up to date now.";

export class Thread {
  // From the server.
  messages = [];
  interrupts = [];
  calls = {}; // Each call's status and arguments, by its id.
  running = false; // In this tab or any other.
  unfinished = false;
  cancelled = false;

  // This tab's own.
  connection = "ok"; // Or "lost", and then "restored" until the user's next action.
  problem = "";
  sending = false; // From the user's action until its run has ended.
  stopping = false;
  answers = new Map(); // Answers that wait to be sent with the rest, by the id of their interrupt.
  editErrors = new Map(); // Why the server refused an answer, by the id of its interrupt.

  #stream; // The AbortController of this tab's run.
  #lastRead = Promise.resolve();
  #pollTimer;

  constructor(id, { model, onChange }) {
    this.id = id;
    this.model = model;
    this.onChange = onChange;
  }

  get busy() {
    return this.sending || (this.running && this.connection !== "lost");
  }

  // Whether a call was cut off, and Continue has yet to ask what became of it.
  get hasUnaskedDoubt() {
    if (!this.unfinished || this.interrupts.length > 0) return false;
    const lastReply = this.messages.findLast((message) => message.role === "assistant");
    const hasResult = (call) => this.messages.some((message) => message.toolCallId === call.id);
    return (lastReply?.toolCalls ?? []).some((call) => this.calls[call.id]?.status === "in_doubt" && !hasResult(call));
  }

  // Sends a message, which cancels whatever waits for an answer. Returns whether the thread has it.
  async say(content) {
    const message = { id: crypto.randomUUID(), role: "user", content };
    const resume = this.interrupts.map((interrupt) => ({ interruptId: interrupt.id, status: "cancelled" }));
    await this.#act(async () => {
      // The server refuses a stale answer by itself, but cannot know what "pay it" was a reply to.
      const seen = this.#lastRequestId();
      await this.refresh();
      if (this.#lastRequestId() !== seen) throw new Refused(CAUGHT_UP, 409);
      await this.#run({ messages: [message], resume });
    });
    return this.messages.some((other) => other.id === message.id);
  }

  // A resume answers every interrupt at once, so answers wait here for the last.
  async answer(interruptId, payload) {
    if (this.busy) return;
    this.answers.set(interruptId, { interruptId, status: "resolved", payload });
    this.editErrors.delete(interruptId);
    if (this.interrupts.every((interrupt) => this.answers.has(interrupt.id))) {
      await this.#act(() => this.#sendAnswers());
    }
    this.onChange();
  }

  withdrawAnswer(interruptId) {
    if (!this.busy) this.answers.delete(interruptId);
    this.onChange();
  }

  continueRun() {
    const wasOffline = this.connection === "lost";
    return this.#act(async () => {
      await this.refresh();
      if (this.unfinished && !this.running) {
        await this.#run({});
      } else if (!wasOffline) {
        this.problem = CAUGHT_UP;
      }
    });
  }

  // Cancelling keeps anything further from starting, and closing the stream cuts short a reply that is being written.
  // A tool that has started still finishes, and the page follows it until it has.
  async stop() {
    this.stopping = true;
    this.onChange();
    try {
      await cancelRun(this.id);
    } catch (error) {
      this.stopping = false;
      this.#report(error);
    }
    this.#stream?.abort();
    await this.refresh();
  }

  // Reads the thread from the server. Reads take turns, so that an older one never replaces a newer.
  refresh() {
    this.#lastRead = this.#lastRead.then(() => this.#read());
    return this.#lastRead;
  }

  async #read() {
    try {
      const { calls, messages, interrupts, running, unfinished, cancelled } = await this.#fetchThread();
      if (this.#stream) return; // An open stream is ahead of what is stored.
      Object.assign(this, { calls, messages, interrupts, running, unfinished, cancelled });
      if (!running) this.stopping = false;
      if (this.connection === "lost") this.connection = "restored";
    } catch (error) {
      this.#report(error);
    }

    // Without a stream, the page follows a run by asking.
    clearTimeout(this.#pollTimer);
    if (this.running || this.connection === "lost") this.#pollTimer = setTimeout(() => this.refresh(), POLL_MS);
    this.onChange();
  }

  async #fetchThread() {
    const stored = await getThread(this.id);
    if (!this.stopping || !stored.unfinished || stored.running) return stored;
    // The run ended with its stream, before it came to the cancellation.
    await cancelRun(this.id);
    return getThread(this.id);
  }

  // Does one thing that the user asked for. However that ends, the page then shows what the server has.
  async #act(action) {
    if (this.busy) return;
    this.sending = true;
    this.stopping = false;
    this.problem = "";
    this.connection = "ok";
    this.onChange();
    try {
      await action();
    } catch (error) {
      this.#report(error);
    }
    await this.refresh();
    this.sending = false;
    this.answers.clear();
    this.onChange();
  }

  async #sendAnswers() {
    const resume = [...this.answers.values()];
    const edits = resume.filter((entry) => entry.payload.editedArgs);
    try {
      await this.#run({ resume });
    } catch (error) {
      // A refusal does not say which edit it is about, so one of several is reported for the whole page.
      if (error.status !== 422 || edits.length !== 1) throw error;
      this.editErrors.set(edits[0].interruptId, error.message);
    }
  }

  async #run(input) {
    this.#stream = new AbortController();
    const { signal } = this.#stream;
    const forwardedProps = { model: this.model() };
    try {
      for await (const event of streamRun(this.id, { ...input, forwardedProps }, signal)) {
        applyEvent(this, event);
        this.onChange();
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.#stream = undefined;
    }
  }

  #report(error) {
    if (error instanceof ConnectionLost) {
      this.connection = "lost";
    } else {
      this.problem = error.status === 409 ? CAUGHT_UP : error.message;
    }
  }

  #lastRequestId() {
    return this.messages.findLast((message) => message.role === "user")?.id;
  }
}
