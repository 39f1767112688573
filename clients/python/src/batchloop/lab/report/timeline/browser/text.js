// Makes texts and elements. No text is ever read as markup.

export const NUMBERS = new Intl.NumberFormat("en");

/**
 * A string goes in as text, whatever it holds.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {...(Node | string)} children
 */
export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/**
 * @param {string} text
 * @param {number} most
 */
export function shortened(text, most) {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${NUMBERS.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {string} colour
 * @param {string} text
 */
export function swatch(colour, text) {
  const square = element("i");
  square.style.background = colour;
  return element("span", square, text);
}
