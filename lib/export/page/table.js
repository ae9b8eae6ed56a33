// The table of functions. It holds a page of rows at a time.

const ROWS_PER_PAGE = 100;

/** @typedef {'name' | 'self' | 'total' | 'calls'} Column */

class FunctionTable {
  #table = /** @type {HTMLTableElement} */ (byId('functions'));
  /** @type {Map<Column, HTMLElement>} */ #headers = new Map();
  /** @type {Map<HTMLElement, Func>} */ #rows = new Map();
  /** @type {Func[]} */ #functions = [];
  /** @type {Func | undefined} */ #current;
  /** @type {Column} */ #column = 'self';
  #descending = true;
  #profile;
  #onPick;

  /**
   * @param {Profile} profile
   * @param {(func: Func | undefined) => void} onPick
   */
  constructor(profile, onPick) {
    this.#profile = profile;
    this.#onPick = onPick;
    this.#addHeader('name', 'Function', '');
    if (profile.summary.unit !== 'ticks') this.#addHeader('calls', 'Calls', 'number calls');
    this.#addHeader('self', 'Self', 'number');
    this.#addHeader('total', 'Total', 'number');
    byId('more').addEventListener('click', () => this.#addPage());
  }

  /** @param {Func[]} functions */
  list(functions) {
    this.#functions = [...functions];
    byId('function-count').textContent = formatCount(functions.length);
    this.#sort();
  }

  /** @param {Func | undefined} current */
  mark(current) {
    this.#current = current;
    for (const [row, func] of this.#rows) row.setAttribute('aria-current', `${func === current}`);
  }

  /**
   * @param {Column} column
   * @param {string} title
   * @param {string} className
   */
  #addHeader(column, title, className) {
    const header = element('th', className, element('button', '', title));
    header.addEventListener('click', () => {
      this.#descending = column === this.#column ? !this.#descending : column !== 'name';
      this.#column = column;
      this.#sort();
    });
    this.#headers.set(column, header);
    this.#table.rows[0].append(header);
  }

  #sort() {
    const column = this.#column;
    const sign = this.#descending ? -1 : 1;
    const { compare } = new Intl.Collator('en', { numeric: true });
    this.#functions.sort((a, b) =>
      sign * (column === 'name' ? compare(a.name, b.name) : a[column] - b[column]) ||
      b.total - a.total);
    for (const header of this.#headers.values()) header.removeAttribute('aria-sort');
    this.#headers.get(column)?.setAttribute('aria-sort', sign < 0 ? 'descending' : 'ascending');
    this.#rows.clear();
    this.#table.tBodies[0].replaceChildren();
    this.#addPage();
  }

  #addPage() {
    for (const func of this.#functions.slice(this.#rows.size, this.#rows.size + ROWS_PER_PAGE))
      this.#table.tBodies[0].append(this.#row(func));
    byId('more').hidden = this.#rows.size === this.#functions.length;
    this.mark(this.#current);
  }

  /** @param {Func} func */
  #row(func) {
    const name = element('td', 'name', this.#tiers(func), element('span', '', func.name),
      element('span', 'where', baseName(position(func))));
    name.title = `${func.name}\n${position(func)}`;
    const calls = this.#headers.has('calls') ? [element('td', 'number', formatCount(func.calls))] : [];
    const row = element('tr', '', name, ...calls, this.#weight(func.self), this.#weight(func.total));
    row.tabIndex = this.#rows.size ? -1 : 0;
    row.addEventListener('click', () => this.#onPick(func === this.#current ? undefined : func));
    row.addEventListener('keydown', (event) => {
      if (event.key === 'Enter' || event.key === ' ') row.click();
      else if (event.key === 'ArrowDown') /** @type {?HTMLElement} */ (row.nextSibling)?.focus();
      else if (event.key === 'ArrowUp') /** @type {?HTMLElement} */ (row.previousSibling)?.focus();
      else return;
      event.preventDefault();
    });
    this.#rows.set(row, func);
    return row;
  }

  /**
   * A bar that splits the function's self weight by tier.
   * @param {Func} func
   */
  #tiers(func) {
    const bar = element('span', 'tiers');
    for (const symbol of func.symbols.slice(0, CATEGORIES.size)) {
      const { category, self } = this.#profile.symbols[symbol];
      const part = bar.appendChild(swatch(category, ''));
      part.style.flexGrow = `${func.self ? self : 1}`;
      part.title = `${CATEGORIES.get(category)}: self ${formatWeight(this.#profile, self)}`;
    }
    return bar;
  }

  /** @param {number} weight */
  #weight(weight) {
    const share = formatShare(this.#profile, weight);
    const amount = this.#profile.summary.unit === 'ticks' ? formatCount(weight) : formatTime(weight);
    const cell = element('td', 'number meter', element('span', 'quiet', amount),
      element('span', 'share', share));
    cell.style.setProperty('--share', share);
    return cell;
  }
}
