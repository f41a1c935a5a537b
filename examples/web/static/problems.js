// Reads the server's reasons for refusing a call's arguments, which it lists as "field: reason; field: reason".

const LIST = /The arguments for \S+ are not valid: (.*)/;

// Returns a map from the name of a field to its reason. It is empty unless every reason is about one of `args`.
export function problemsByField(message, args) {
  const problems = new Map();
  const reasons = LIST.exec(message)?.[1].split("; ") ?? [];
  for (const reason of reasons) {
    const name = Object.keys(args ?? {}).find((key) => reason.startsWith(`${key}: `));
    if (name === undefined) return new Map();
    problems.set(name, reason.slice(`${name}: `.length));
  }
  return problems;
}
