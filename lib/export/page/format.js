// Numbers and names as the page shows them. Text reaches the document only as text nodes.

/** In the legend's order. page.css has a colour of the same name for each. */
const CATEGORIES = new Map([
  ['interpreted', 'Interpreted'],
  ['baseline', 'Baseline'],
  ['middle', 'Middle tier'],
  ['optimized', 'Optimized'],
  ['inlined', 'Inlined'],
  ['generated', 'Generated'],
  ['stub', 'Stub or builtin'],
  ['callback', 'Callback'],
  ['native', 'Native'],
  ['vm', 'VM'],
]);

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} category
 * @param {string} className
 */
function swatch(category, className) {
  const made = element('span', className);
  made.style.background = `var(--${category})`;
  return made;
}

const formatCount = new Intl.NumberFormat('en-US').format;

/**
 * @param {number} count
 * @param {string} noun
 */
const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

/** @param {number} ns */
function formatTime(ns) {
  const scale = Math.min(3, Math.floor(Math.log10(Math.max(ns, 1)) / 3));
  const value = ns / 1000 ** scale;
  const digits = value >= 100 ? Math.round(value) : Number(value.toPrecision(3));
  return `${formatCount(digits)} ${['ns', 'µs', 'ms', 's'][scale]}`;
}

/**
 * @param {Profile} profile
 * @param {number} weight
 */
const formatWeight = (profile, weight) =>
  profile.summary.unit === 'ticks' ? plural(weight, 'tick') : formatTime(weight);

/**
 * @param {Profile} profile
 * @param {number} weight
 */
const formatShare = (profile, weight) => `${(100 * weight / (profile.total[0] || 1)).toFixed(1)}%`;

/** @param {Func} func */
const position = (func) => func.line ? `${func.file}:${func.line}` : func.file;

/** @param {string} path */
const baseName = (path) => path.slice(path.lastIndexOf('/') + 1);
