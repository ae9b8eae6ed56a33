// The profile, and the trees and sums that the page derives from it.

/**
 * What html.c writes.
 * @typedef {object} ProfileJson
 * @property {Summary} summary
 * @property {[number, string][]} symbols Each is one tier of a function: its index and a category.
 * @property {[string, string, number][]} functions Name, file and line.
 * @property {number[]} nodes Parent, symbol, self and calls of each, parents first.
 * @property {SourceFile[]} files
 *
 * @typedef {object} Summary
 * @property {string} title
 * @property {'ticks' | 'nanoseconds'} unit
 * @property {'cpu' | 'wall' | 'instructions' | 'none'} clock
 * @property {number} intervalNs
 * @property {number} durationNs
 * @property {number} lost
 * @property {number} truncated
 *
 * @typedef {object} SourceFile
 * @property {string} file
 * @property {[number, number, number][]} ticks Line, symbol and self.
 * @property {[number, string][]} text Line and text, ascending.
 *
 * @typedef {object} Func All tiers of one function.
 * @property {string} name
 * @property {string} file
 * @property {number} line
 * @property {number} self
 * @property {number} total With recursion counted once.
 * @property {number} calls
 * @property {number[]} symbols
 */

class Profile {
  /** @param {ProfileJson} json */
  constructor(json) {
    this.summary = json.summary;
    this.files = json.files;
    /** @type {Func[]} */
    this.functions = json.functions.map(([name, file, line]) => (
      { name: name || '(anonymous)', file, line, self: 0, total: 0, calls: 0, symbols: [] }));
    this.symbols = json.symbols.map(([index, category], symbol) => {
      this.functions[index].symbols.push(symbol);
      return { func: this.functions[index], category, self: 0 };
    });

    const count = json.nodes.length / 4;
    /** @param {number} field */
    const column = (field) => new Float64Array(count).map((_, node) => json.nodes[node * 4 + field]);
    this.parent = Int32Array.from(column(0));
    this.symbol = Int32Array.from(column(1));
    this.self = column(2);
    this.calls = column(3);
    this.total = this.self.slice();
    this.firstChild = new Int32Array(count);
    this.nextSibling = new Int32Array(count);
    for (let node = count - 1; node > 0; node--) {
      const parent = this.parent[node];
      this.total[parent] += this.total[node];
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
    this.#weigh(0, new Set());
  }

  /** @param {number} node */
  functionAt(node) {
    return this.symbols[this.symbol[node]].func;
  }

  /**
   * @param {number} node
   * @param {Set<Func>} callers
   */
  #weigh(node, callers) {
    const func = this.functionAt(node);
    const outermost = !callers.has(func);
    this.symbols[this.symbol[node]].self += this.self[node];
    func.self += this.self[node];
    func.calls += this.calls[node];
    if (outermost) {
      func.total += this.total[node];
      callers.add(func);
    }
    for (let child = this.firstChild[node]; child; child = this.nextSibling[child])
      this.#weigh(child, callers);
    if (outermost) callers.delete(func);
  }

  /**
   * The weight of the stacks that hold any of the functions.
   * @param {Set<Func>} functions
   */
  weightUnder(functions) {
    const inside = new Uint8Array(this.self.length);
    let weight = 0;
    for (let node = 1; node < inside.length; node++) {
      if (inside[this.parent[node]] || functions.has(this.functionAt(node))) {
        inside[node] = 1;
        weight += this.self[node];
      }
    }
    return weight;
  }
}

/** @typedef {{inverted: boolean, merged: boolean}} Shape */

/**
 * A box of the flame graph, which stands for one or more nodes. It finds its children only when
 * they are wanted: a whole inverted tree can be hundreds of times larger than the profile.
 */
class Frame {
  /** @type {number[]} */ #nodes = [];
  /** @type {number[]} */ #weights = [];
  /** @type {Frame[] | undefined} */ #children;
  /** @type {string | undefined} */ #category;
  total = 0;

  /**
   * @param {Profile} profile
   * @param {Shape} shape
   * @param {Frame} [parent] None for the root.
   */
  constructor(profile, shape, parent) {
    this.profile = profile;
    this.shape = shape;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    if (!parent) this.#add(0, profile.total[0]);
  }

  /**
   * @param {number} node
   * @param {number} weight
   */
  #add(node, weight) {
    this.#nodes.push(node);
    this.#weights.push(weight);
    this.total += weight;
  }

  get func() {
    return this.profile.functionAt(this.#nodes[0]);
  }

  /** Of its heaviest tier. */
  get category() {
    if (this.#category) return this.#category;
    /** @type {Map<string, number>} */
    const weights = new Map();
    this.#nodes.forEach((node, i) => {
      const { category } = this.profile.symbols[this.profile.symbol[node]];
      weights.set(category, (weights.get(category) ?? 0) + this.#weights[i]);
    });
    return this.#category = [...weights].sort((a, b) => b[1] - a[1])[0][0];
  }

  /** @param {Float64Array} column */
  sum(column) {
    return this.#nodes.reduce((sum, node) => sum + column[node], 0);
  }

  /** @param {(node: number, weight: number) => void} visit */
  #eachNodeBelow(visit) {
    const { parent, firstChild, nextSibling, self, total } = this.profile;
    if (!this.shape.inverted) {
      for (const node of this.#nodes)
        for (let child = firstChild[node]; child; child = nextSibling[child])
          visit(child, total[child]);
    } else if (this.parent) {
      this.#nodes.forEach((node, i) => visit(parent[node], this.#weights[i]));
    } else {
      self.forEach((weight, node) => visit(node, weight));
    }
  }

  /** Heaviest first. */
  get children() {
    if (this.#children) return this.#children;
    /** @type {Map<Func | number, Frame>} */
    const frames = new Map();
    this.#eachNodeBelow((node, weight) => {
      if (!node || !weight) return;
      const key = this.shape.merged ? this.profile.functionAt(node) : this.profile.symbol[node];
      let frame = frames.get(key);
      if (!frame) frames.set(key, frame = new Frame(this.profile, this.shape, this));
      frame.#add(node, weight);
    });
    return this.#children = [...frames.values()].sort((a, b) => b.total - a.total);
  }
}
