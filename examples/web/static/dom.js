// Strings enter the page only through append(), which makes text nodes and never parses HTML.

// Makes an element. Children that are missing or empty are left out.
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

export function button(label, className, onclick) {
  const node = element("button", className, label);
  node.type = "button";
  node.onclick = onclick;
  return node;
}

// Returns a message's content as text, with a mark in place of each attachment.
export function textOf(content) {
  if (!Array.isArray(content)) return content;
  return content.map((part) => part.text ?? `[${part.type}]`).join("\n");
}
