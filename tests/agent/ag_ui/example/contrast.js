// Returns each visible text's WCAG contrast ratio against the background colours behind it.
() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

  // Paints the colours over one another, so that the browser does the parsing and the blending.
  function luminance(colors) {
    for (const color of colors) {
      canvas.fillStyle = color;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => {
      const value = byte / 255;
      return value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
    });
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }

  function backgrounds(node) {
    return node ? [...backgrounds(node.parentElement), getComputedStyle(node).backgroundColor] : [];
  }

  function measure(node, text, pseudoElement) {
    const behind = luminance(backgrounds(node));
    const ink = luminance([...backgrounds(node), getComputedStyle(node, pseudoElement).color]);
    return { text, ratio: (Math.max(behind, ink) + 0.05) / (Math.min(behind, ink) + 0.05) };
  }

  const results = [];
  for (const node of document.querySelectorAll("body *:not([aria-hidden])")) {
    if (!node.checkVisibility()) continue;
    const ownTexts = [...node.childNodes].filter((child) => child instanceof Text);
    const text = node.value || ownTexts.map((child) => child.data.trim()).join("");
    if (text) results.push(measure(node, text));
    if (node.placeholder) results.push(measure(node, node.placeholder, "::placeholder"));
  }
  return results;
}
