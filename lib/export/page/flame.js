// The flame graph. It draws only the rows in view, and only the frames wide enough to see.

const ROW_HEIGHT = 20;
const LEAST_FRAME_WIDTH = 0.75;
const LEAST_LABEL_WIDTH = 26;
const MOST_WINDOW_SHARE = 0.46;

/** @typedef {{frame: Frame, x: number, width: number}} Box */

class FlameGraph {
  #view = byId('flame');
  #canvas = /** @type {HTMLCanvasElement} */ (byId('canvas'));
  #context = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext('2d'));
  /** @type {Box[][]} */ #rows = [];
  /** @type {Frame | undefined} */ #selected;
  /** @type {Set<Func> | undefined} */ #highlighted;
  #profile;
  #onSelect;
  #root;
  #zoomed;

  /**
   * @param {Profile} profile
   * @param {(func: Func | undefined) => void} onSelect
   */
  constructor(profile, onSelect) {
    this.#profile = profile;
    this.#onSelect = onSelect;
    this.#root = this.#zoomed = new Frame(profile, { inverted: false, merged: false });
    this.#view.addEventListener('scroll', () => this.#draw());
    this.#view.addEventListener('keydown', (event) => this.#onKey(event));
    this.#canvas.addEventListener('mousemove', (event) => this.#hover(event));
    this.#canvas.addEventListener('mouseleave', () => { byId('tooltip').hidden = true; });
    this.#canvas.addEventListener('click', (event) => {
      const frame = this.#frameAt(event);
      if (frame) this.#zoom(frame);
    });
    addEventListener('resize', () => this.#layOut());
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.#draw());
  }

  /** @param {Shape} shape */
  reshape(shape) {
    this.#root = new Frame(this.#profile, shape);
    this.zoomOut();
  }

  zoomOut() {
    this.#zoom(this.#root);
    // A host's native frames above all generated code could fill the view.
    let trunk = this.#root;
    while (trunk.children[0]?.category === 'native' && trunk.children[0].total > 0.9 * trunk.total)
      trunk = trunk.children[0];
    const top = trunk.depth * ROW_HEIGHT;
    if (!trunk.shape.inverted && top > this.#view.clientHeight / 2) this.#view.scrollTop = top;
  }

  /** @param {Set<Func> | undefined} functions The rest are dimmed. */
  highlight(functions) {
    this.#highlighted = functions;
    this.#draw();
  }

  /** @param {Frame} frame */
  #zoom(frame) {
    this.#zoomed = frame;
    byId('reset').toggleAttribute('disabled', frame === this.#root);
    byId('tooltip').hidden = true;
    this.#layOut();
    this.#select(frame);
  }

  /** @param {Frame} frame */
  #select(frame) {
    this.#selected = frame;
    const top = frame.depth * ROW_HEIGHT;
    const view = this.#view;
    const lowest = top + Math.min(view.clientHeight, 4 * ROW_HEIGHT) - view.clientHeight;
    view.scrollTop = Math.max(Math.min(view.scrollTop, top), lowest);
    const hint = 'Click a frame to zoom, or use the arrow keys and Enter.' +
      (view.scrollHeight > view.clientHeight ? ' Scroll for more frames.' : '');
    byId('status').replaceChildren(
      ...frame.parent ? this.#describe(frame) : [element('span', 'quiet', hint)]);
    this.#onSelect(frame.parent && frame.func);
    this.#draw();
  }

  /** @param {Frame} frame */
  #describe(frame) {
    const profile = this.#profile;
    /** @param {number} weight */
    const amount = (weight) => `${formatWeight(profile, weight)} (${formatShare(profile, weight)})`;
    const figures = [amount(frame.total)];
    if (!frame.shape.inverted) {
      figures.push(`self ${amount(frame.sum(profile.self))}`);
      if (profile.summary.unit !== 'ticks') figures.push(plural(frame.sum(profile.calls), 'call'));
    }
    const origin = [CATEGORIES.get(frame.category), position(frame.func)].filter(Boolean);
    return [
      element('span', 'strong', this.#label(frame)),
      element('span', '', figures.join(', ')),
      element('span', 'quiet', frame.parent ? origin.join(' · ') : ''),
    ];
  }

  /** @param {Frame} frame */
  #label(frame) {
    if (frame.parent) return frame.func.name;
    if (!frame.total) return 'Nothing was recorded';
    return frame.shape.inverted ? 'all, by the function that ran' : 'all';
  }

  /** @param {Box} box */
  #place(box) {
    (this.#rows[box.frame.depth] ??= []).push(box);
    let x = box.x;
    for (const frame of box.frame.children) {
      const width = box.width * frame.total / box.frame.total;
      if (width < LEAST_FRAME_WIDTH) break;
      this.#place({ frame, x, width });
      x += width;
    }
  }

  /** In pixels of the whole view; drawing scales them to what a scroll bar leaves. */
  #layOut() {
    const width = this.#view.offsetWidth;
    this.#rows = [];
    for (let frame = this.#zoomed.parent; frame; frame = frame.parent)
      this.#rows[frame.depth] = [{ frame, x: 0, width }];
    this.#place({ frame: this.#zoomed, x: 0, width });

    // The view only grows, so that the page does not jump under the pointer.
    const extent = this.#rows.length * ROW_HEIGHT;
    const most = Math.max(8, Math.floor(innerHeight * MOST_WINDOW_SHARE / ROW_HEIGHT)) * ROW_HEIGHT;
    this.#view.style.height = `${Math.min(most, Math.max(extent, this.#view.clientHeight))}px`;
    byId('flame-extent').style.height = `${Math.max(extent, this.#view.clientHeight)}px`;
    this.#draw();
  }

  get #scale() {
    return this.#view.clientWidth / this.#view.offsetWidth;
  }

  #draw() {
    const { clientWidth, clientHeight, scrollTop } = this.#view;
    this.#canvas.width = clientWidth * devicePixelRatio;
    this.#canvas.height = clientHeight * devicePixelRatio;
    this.#canvas.style.width = `${clientWidth}px`;
    this.#canvas.style.height = `${clientHeight}px`;
    const style = getComputedStyle(this.#view);
    const colors = new Map([...CATEGORIES.keys(), 'frame-text', 'text'].map(
      (name) => [name, style.getPropertyValue(`--${name}`)]));
    this.#context.scale(devicePixelRatio, devicePixelRatio);
    this.#context.font = `12px ${style.fontFamily}`;
    this.#context.textBaseline = 'middle';
    const scale = this.#scale;
    const first = Math.floor(scrollTop / ROW_HEIGHT);
    for (const row of this.#rows.slice(first, first + clientHeight / ROW_HEIGHT + 2))
      for (const { frame, x, width } of row)
        this.#drawFrame(frame, x * scale, frame.depth * ROW_HEIGHT - scrollTop, width * scale, colors);
  }

  /**
   * @param {Frame} frame
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {Map<string, string>} colors
   */
  #drawFrame(frame, x, y, width, colors) {
    const context = this.#context;
    const dimmed = this.#highlighted ? !this.#highlighted.has(frame.func)
      : frame.depth < this.#zoomed.depth;
    const filled = width > 3 ? width - 1 : width;
    context.globalAlpha = dimmed ? 0.25 : 1;
    context.fillStyle = colors.get(frame.category) ?? '';
    context.fillRect(x, y, filled, ROW_HEIGHT - 1);
    context.globalAlpha = dimmed ? 0.65 : 1;
    if (width >= LEAST_LABEL_WIDTH) {
      context.fillStyle = colors.get(dimmed ? 'text' : 'frame-text') ?? '';
      context.fillText(this.#fit(this.#label(frame), width - 10), x + 5, y + ROW_HEIGHT / 2);
    }
    if (frame === this.#selected && frame.parent) {
      context.globalAlpha = 1;
      context.lineWidth = 2;
      context.strokeStyle = colors.get('text') ?? '';
      context.strokeRect(x + 1, y + 1, filled - 2, ROW_HEIGHT - 3);
    }
  }

  /**
   * @param {string} text
   * @param {number} room
   */
  #fit(text, room) {
    let shown = text.slice(0, room);
    for (let width; (width = this.#context.measureText(shown).width) > room;) {
      const length = Math.min(shown.length - 2, Math.floor(shown.length * room / width));
      if (length < 1) return '';
      shown = `${text.slice(0, length)}…`;
    }
    return shown;
  }

  /** @param {MouseEvent} event */
  #frameAt(event) {
    const row = this.#rows[Math.floor((event.offsetY + this.#view.scrollTop) / ROW_HEIGHT)];
    const x = event.offsetX / this.#scale;
    return row?.find((box) => x >= box.x && x < box.x + box.width)?.frame;
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const frame = this.#frameAt(event);
    const tooltip = byId('tooltip');
    tooltip.hidden = !frame;
    if (!frame) return;
    tooltip.replaceChildren(...this.#describe(frame));
    tooltip.style.left = '0';
    const left = Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 24);
    tooltip.style.left = `${Math.max(0, left)}px`;
    tooltip.style.top = `${event.clientY + 18}px`;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const frame = this.#selected ?? this.#root;
    const row = this.#rows[frame.depth] ?? [];
    const index = row.findIndex((box) => box.frame === frame);
    const targets = new Map([
      ['ArrowUp', frame.parent],
      ['ArrowDown', this.#rows[frame.depth + 1]?.find((box) => box.frame.parent === frame)?.frame],
      ['ArrowLeft', row[index - 1]?.frame],
      ['ArrowRight', row[index + 1]?.frame],
      ['Enter', frame],
    ]);
    if (!targets.has(event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const target = targets.get(event.key);
    if (event.key === 'Enter') this.#zoom(frame);
    else if (target) this.#select(target);
  }
}
