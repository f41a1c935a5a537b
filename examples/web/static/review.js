// The bar under a call that waits for a decision. It shows one view at a time: the choices, a form, or a held answer.
import { button, element } from "./dom.js";
import { Form } from "./form.js";
import { toText } from "./json.js";

const APPROVAL_LABELS = { reject: "Reject", respond: "Answer", edit: "Edit", approve: "Approve" };
const IN_DOUBT_LABELS = { reject: "Do not run again", respond: "It went through", approve: "Run again" };

export class ReviewBar {
  node = element("div", "review");
  #thread;
  #choices;
  #held;
  #heldText = element("p", "");
  #form; // The form that is open. It stays open, with what was typed, until its answer is accepted.
  #refusal;

  constructor(interrupt, thread) {
    this.interrupt = interrupt;
    this.#thread = thread;
    this.#choices = this.#makeChoices();
    const change = button("Change", "", () => thread.withdrawAnswer(interrupt.id));
    this.#held = element("div", "actions", this.#heldText, change);
  }

  update() {
    const { answers, editErrors, busy } = this.#thread;
    const isHeld = answers.has(this.interrupt.id) && answers.size < this.#thread.interrupts.length;
    if (isHeld) {
      const { payload } = answers.get(this.interrupt.id);
      this.#heldText.textContent = `Your answer will be sent with the others: ${this.#describe(payload)}`;
    }
    this.node.ariaBusy = busy;
    this.#show(isHeld ? this.#held : (this.#form?.node ?? this.#choices));

    const refusal = editErrors.get(this.interrupt.id);
    if (refusal !== this.#refusal) this.#form?.showProblem(refusal);
    this.#refusal = refusal;
  }

  // The focus goes to the card, and never to a button that one more Enter would press.
  #show(view) {
    if (view.parentNode) return;
    if (this.node.contains(document.activeElement)) this.node.parentNode.focus();
    this.node.replaceChildren(view);
  }

  get #inDoubt() {
    return this.interrupt.reason === "toolcall:tool_in_doubt";
  }

  get #labels() {
    return this.#inDoubt ? IN_DOUBT_LABELS : APPROVAL_LABELS;
  }

  // Until an answer is sent, the card above still shows the call as the model made it.
  #describe({ approved, editedArgs, result }) {
    if (result !== undefined) return `${this.#labels.respond} (${result})`;
    if (!editedArgs) return approved ? this.#labels.approve : this.#labels.reject;

    const { args } = this.interrupt.metadata;
    const changed = Object.keys(editedArgs).filter((name) => toText(editedArgs[name]) !== toText(args[name]));
    const changes = changed.map((name) => `${name} ${toText(editedArgs[name])}`);
    return `${this.#labels.approve} with ${changes.join(", ")}`;
  }

  #makeChoices() {
    const labels = this.#labels;
    const buttons = {
      reject: button(labels.reject, "danger", () => this.#answer({ approved: false })),
      respond: button(labels.respond, "", () => this.#askForResult(buttons.respond)),
      edit: button(labels.edit, "", () => this.#askForArguments(buttons.edit)),
      approve: button(labels.approve, this.#inDoubt ? "" : "primary", () => this.#answer({ approved: true })),
    };
    const offered = Object.keys(buttons).filter((decision) => this.interrupt.metadata.decisions.includes(decision));
    const prompt = element("p", "", this.interrupt.message);
    return element("div", "actions", prompt, ...offered.map((decision) => buttons[decision]));
  }

  #askForResult(opener) {
    this.#openForm(opener, {
      values: { result: "" },
      submitLabel: "Use this result",
      ifUnchanged: "Say what happened, for the agent to read.",
      onSubmit: ({ result }) => this.#answer({ approved: false, result }),
    });
  }

  #askForArguments(opener) {
    this.#openForm(opener, {
      values: this.interrupt.metadata.args, // Not resolved_args, in which secrets are masked.
      submitLabel: "Approve edited",
      ifUnchanged: "Nothing has changed. To approve it as it is, go back.",
      onSubmit: (editedArgs) => this.#answer({ approved: true, editedArgs }),
    });
  }

  #openForm(opener, settings) {
    if (this.#thread.busy) return;
    this.#form = new Form({ ...settings, onBack: () => this.#closeForm(opener) });
    this.update();
    this.#form.focus();
  }

  #closeForm(opener) {
    if (this.#thread.busy) return; // It is too late: the form's answer is on its way.
    this.#form = undefined;
    this.update();
    opener.focus();
  }

  #answer(payload) {
    this.#thread.answer(this.interrupt.id, payload);
  }
}
