// The bar under a call that waits for a decision.
import { button, element } from "./dom.js";
import { isObject, tryReadJSON } from "./json.js";

const APPROVAL_LABELS = { reject: "Reject", respond: "Answer", approve: "Approve" };
const IN_DOUBT_LABELS = { reject: "Do not run again", respond: "It went through", approve: "Run again" };

// What was typed outlives an answer that the server refuses.
const drafts = new Map();

// Returns the bar for an interrupt. It calls answer(interruptId, payload) once the user has decided.
export function reviewBar(interrupt, answer) {
  const bar = element("div", "review");
  const inDoubt = interrupt.reason === "toolcall:tool_in_doubt";
  const labels = inDoubt ? IN_DOUBT_LABELS : APPROVAL_LABELS;
  const buttons = {
    reject: button(labels.reject, "danger", () => answer(interrupt.id, { approved: false })),
    respond: button(labels.respond, "", askForResult),
    edit: button("Edit", "", askForArguments),
    approve: button(labels.approve, inDoubt ? "" : "primary", () => answer(interrupt.id, { approved: true })),
  };

  function showChoices() {
    const offered = Object.keys(buttons).filter((decision) => interrupt.metadata.decisions.includes(decision));
    const prompt = element("span", "prompt", interrupt.message);
    bar.replaceChildren(prompt, ...offered.map((decision) => buttons[decision]));
  }

  function askForResult() {
    showForm({
      label: "Its result",
      initialText: "",
      submitLabel: "Use this result",
      toPayload: (result) => ({ approved: false, result }),
    });
  }

  function askForArguments() {
    showForm({
      label: "Arguments",
      initialText: JSON.stringify(interrupt.metadata.args, null, 2),
      submitLabel: "Approve edited",
      toPayload: editPayload,
    });
  }

  function showForm({ label, initialText, submitLabel, toPayload }) {
    const input = draftInput(interrupt.id + label, label, initialText);
    const problem = element("span", "prompt");

    function submit() {
      const payload = toPayload(input.value);
      if (payload === undefined) {
        problem.textContent = "That is not a JSON object.";
      } else {
        answer(interrupt.id, payload);
      }
    }

    bar.replaceChildren(
      element("span", "prompt", label),
      input,
      problem,
      button("Back", "", showChoices),
      button(submitLabel, "primary", submit),
    );
    input.focus();
  }

  showChoices();
  return bar;
}

function draftInput(draftKey, label, initialText) {
  const input = element("textarea", "");
  input.ariaLabel = label;
  input.rows = initialText.split("\n").length + 1;
  input.value = drafts.get(draftKey) ?? initialText;
  input.oninput = () => drafts.set(draftKey, input.value);
  return input;
}

function editPayload(text) {
  const editedArgs = tryReadJSON(text);
  if (!isObject(editedArgs)) return undefined;
  return { approved: true, editedArgs };
}
