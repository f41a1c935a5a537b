// The bar under a call that waits for a decision. It shows one view at a time: the choices, a form, or a held answer.
import { button, element } from "./dom.js";
import { Form } from "./form.js";

const APPROVAL_LABELS = { reject: "Reject", respond: "Answer", edit: "Edit", approve: "Approve" };
const IN_DOUBT_LABELS = { reject: "Do not run again", respond: "It went through", approve: "Run again" };

export class ReviewBar {
  node = element("div", "review");
  #thread;
  #choices;
  #held;
  #form; // The form that is open. It stays open, with what was typed, until its answer is accepted.
  #refusal;

  constructor(interrupt, thread) {
    this.interrupt = interrupt;
    this.#thread = thread;
    this.#choices = this.#makeChoices();
    const change = button("Change", "", () => thread.withdrawAnswer(interrupt.id));
    this.#held = element("div", "actions", element("p", "", "This answer will be sent with the others."), change);
  }

  update() {
    const { answers, editErrors, busy } = this.#thread;
    const isHeld = answers.has(this.interrupt.id) && answers.size < this.#thread.interrupts.length;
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

  #makeChoices() {
    const inDoubt = this.interrupt.reason === "toolcall:tool_in_doubt";
    const labels = inDoubt ? IN_DOUBT_LABELS : APPROVAL_LABELS;
    const buttons = {
      reject: button(labels.reject, "danger", () => this.#answer({ approved: false })),
      respond: button(labels.respond, "", () => this.#askForResult(buttons.respond)),
      edit: button(labels.edit, "", () => this.#askForArguments(buttons.edit)),
      approve: button(labels.approve, inDoubt ? "" : "primary", () => this.#answer({ approved: true })),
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
