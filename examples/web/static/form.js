// A form with a labelled field for each value, and a place beside each for the server's objection to it.
import { button, element } from "./dom.js";
import { toText } from "./json.js";
import { problemsByField } from "./problems.js";

export class Form {
  #values;
  #fields;
  #problem = element("p", "problem");

  constructor({ values, submitLabel, ifUnchanged, onSubmit, onBack }) {
    this.#values = values;
    this.#fields = Object.entries(values).map(([name, value]) => new Field(name, value));
    this.#problem.role = "alert";

    const submit = element("button", "primary", submitLabel);
    const actions = element("div", "actions", this.#problem, button("Back", "", onBack), submit);
    this.node = element("form", "", ...this.#fields.map((field) => field.node), actions);
    this.node.onkeydown = (event) => {
      if (event.key === "Escape" && !event.isComposing) onBack();
    };
    this.node.onsubmit = (event) => {
      event.preventDefault();
      if (this.#fields.some((field) => field.isChanged)) {
        this.showProblem("");
        onSubmit(Object.fromEntries(this.#fields.map((field) => [field.name, field.value])));
      } else {
        this.showProblem(ifUnchanged);
      }
    };
  }

  focus() {
    this.#fields[0]?.input.focus();
    this.node.scrollIntoView({ block: "nearest" });
  }

  showProblem(message = "") {
    const problems = problemsByField(message, this.#values);
    for (const field of this.#fields) field.showProblem(problems.get(field.name));
    this.#problem.textContent = problems.size > 0 ? "" : message;
    this.#fields.find((field) => problems.has(field.name))?.input.focus();
  }
}

class Field {
  #original;
  #originalText;
  #problem = element("p", "problem");

  constructor(name, value) {
    const text = toText(value);
    this.name = name;
    // Never type="number", which a browser may read "80,50" into as 8050.
    this.input = element(text.includes("\n") ? "textarea" : "input", "");
    this.input.id = crypto.randomUUID();
    this.input.autocomplete = "off";
    this.input.value = text;
    this.#original = value;
    this.#originalText = this.input.value;

    this.#problem.id = crypto.randomUUID();
    this.#problem.role = "alert";
    this.input.setAttribute("aria-describedby", this.#problem.id);

    const label = element("label", "", name);
    label.htmlFor = this.input.id;
    this.node = element("div", "field", label, this.input, this.#problem);
  }

  get isChanged() {
    return this.input.value !== this.#originalText;
  }

  // What was typed is sent as text. The server converts it to the parameter's type or refuses it, and never guesses.
  get value() {
    return this.isChanged ? this.input.value : this.#original;
  }

  showProblem(reason = "") {
    this.#problem.textContent = reason;
    this.input.ariaInvalid = Boolean(reason);
  }
}
