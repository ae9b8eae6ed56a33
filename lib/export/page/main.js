// Fills in the header, and ties the controls to the flame graph, the table and the hot lines.

/** @param {Profile} profile */
function showSummary(profile) {
  const { title, unit, clock, intervalNs, durationNs, lost, truncated } = profile.summary;
  const period = `${formatTime(intervalNs)} of ${clock === 'wall' ? 'wall-clock' : 'CPU'} time`;
  byId('title').textContent = byId('title').title = title || 'Profile';
  document.title = `${title || 'Profile'} · jitscope`;
  byId('facts').textContent = [
    formatWeight(profile, profile.total[0]) + (unit === 'ticks' ? '' : ' traced'),
    unit === 'ticks' && intervalNs && `one per ${period}`,
    durationNs && `${formatTime(durationNs)} elapsed`,
    lost && `${formatCount(lost)} lost`,
    truncated && `${formatCount(truncated)} with a truncated stack`,
  ].filter(Boolean).join(' · ');
}

/** @param {Profile} profile */
function showLegend(profile) {
  for (const [category, label] of CATEGORIES) {
    const symbols = profile.symbols.filter((symbol, i) => i && symbol.category === category);
    const self = symbols.reduce((sum, symbol) => sum + symbol.self, 0);
    if (symbols.length)
      byId('legend').append(element('li', '', swatch(category, 'swatch'), label,
        element('b', '', formatShare(profile, self))));
  }
}

class Page {
  #searchBox = /** @type {HTMLInputElement} */ (byId('search'));
  /** @type {Shape} */ #shape = { inverted: false, merged: false };
  /** @type {Set<Func> | undefined} */ #matches;
  #profile;
  #flame;
  #table;

  /** @param {Profile} profile */
  constructor(profile) {
    this.#profile = profile;
    showSummary(profile);
    showLegend(profile);
    byId('source-card').hidden = profile.summary.unit !== 'ticks';
    this.#table = new FunctionTable(profile, (func) => this.#focus(func, true));
    this.#flame = new FlameGraph(profile, (func) => this.#focus(func, false));
    this.#flame.zoomOut();
    this.#search();
    this.#searchBox.addEventListener('input', () => this.#search());
    byId('invert').addEventListener('click', () => this.#toggle('invert', 'inverted'));
    byId('merge').addEventListener('click', () => this.#toggle('merge', 'merged'));
    byId('reset').addEventListener('click', () => this.#flame.zoomOut());
    addEventListener('keydown', (event) => this.#onKey(event));
  }

  /**
   * @param {Func | undefined} func
   * @param {boolean} highlight
   */
  #focus(func, highlight) {
    this.#table.mark(func);
    this.#flame.highlight(func && highlight ? new Set([func]) : this.#matches);
    showHotLines(this.#profile, func);
  }

  /**
   * @param {string} button
   * @param {keyof Shape} aspect
   */
  #toggle(button, aspect) {
    this.#shape = { ...this.#shape, [aspect]: !this.#shape[aspect] };
    byId(button).setAttribute('aria-pressed', `${this.#shape[aspect]}`);
    this.#flame.reshape(this.#shape);
  }

  #search() {
    const profile = this.#profile;
    const query = this.#searchBox.value.trim().toLowerCase();
    const found = profile.functions.filter((func, index) => index &&
      (!query || `${func.name}\n${func.file}`.toLowerCase().includes(query)));
    this.#matches = query ? new Set(found) : undefined;
    byId('matched').textContent = !this.#matches ? '' : `${plural(found.length, 'function')}, in ${
      formatShare(profile, profile.weightUnder(this.#matches))} of the profile`;
    this.#flame.highlight(this.#matches);
    this.#table.list(found);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target === this.#searchBox) {
      if (event.key !== 'Escape' && event.key !== 'Enter') return;
      if (event.key === 'Escape') this.#searchBox.value = '';
      this.#search();
      byId('flame').focus();
    } else if (event.key === '/') {
      this.#searchBox.focus();
      this.#searchBox.select();
    } else if (event.key === 'i' || event.key === 'm') {
      byId(event.key === 'i' ? 'invert' : 'merge').click();
    } else if (event.key === 'Escape') {
      this.#flame.zoomOut();
    } else if (event.key === 'ArrowDown' && event.target === document.body) {
      byId('flame').focus();
      byId('flame').dispatchEvent(new KeyboardEvent('keydown', { key: event.key }));
    } else {
      return;
    }
    event.preventDefault();
  }
}

new Page(new Profile(JSON.parse(byId('profile').textContent ?? '')));
