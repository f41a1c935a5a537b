// Reading JSON exactly, and reading unfinished JSON for display.

// Parses JSON. A long integer, such as an account's number, keeps its digits.
// A browser that cannot do that throws, and never rounds.
export function readJSON(text) {
  return JSON.parse(text, (key, value, context) => {
    const isTooLong = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
    return isTooLong ? JSON.rawJSON(context.source) : value;
  });
}

// Returns undefined for text that is not JSON.
export function tryReadJSON(text) {
  try {
    return readJSON(text);
  } catch {
    return undefined;
  }
}

export function isObject(value) {
  return value?.constructor === Object;
}

// Returns a string as it is, and any other value as JSON.
export function toText(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}

// Returns the object that unfinished JSON has begun to describe. It is only shown, and is never sent back.
export function previewJSON(text) {
  const closers = []; // The brackets that would close what is open, the innermost first.
  let inString = false;
  let escaped = false;
  let upToLastComma = "{}";

  for (let index = 0; index < text.length; index++) {
    const char = text[index];
    if (escaped) {
      escaped = false;
    } else if (inString) {
      escaped = char === "\\";
      inString = char !== '"';
    } else if (char === '"') {
      inString = true;
    } else if (char === "{") {
      closers.unshift("}");
    } else if (char === "[") {
      closers.unshift("]");
    } else if (char === "}" || char === "]") {
      closers.shift();
    } else if (char === ",") {
      upToLastComma = text.slice(0, index) + closers.join("");
    }
  }

  const closed = finishLastValue(text, inString) + closers.join("");
  return tryReadJSON(closed) ?? tryReadJSON(upToLastComma);
}

function finishLastValue(text, inString) {
  if (inString) {
    const halfAnEscape = /\\(u[0-9a-f]{0,3})?$/i;
    return text.replace(halfAnEscape, "") + '"';
  }
  const trailingDecimalPoint = /\.$/;
  return text.replace(trailingDecimalPoint, "");
}
