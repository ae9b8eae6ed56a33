// The hot source lines: of the whole profile, or of one function.

const MOST_SNIPPETS = 30;
const CONTEXT_LINES = 2;

/**
 * Neighbouring lines of one file.
 * @typedef {object} Snippet
 * @property {SourceFile} source
 * @property {number} first
 * @property {number} last
 * @property {number} total
 * @property {Map<number, number>} weights By line.
 * @property {Set<string>} names Of the functions that ran there.
 */

/**
 * @param {Profile} profile
 * @param {Func | undefined} only
 * @returns {Snippet[]} Heaviest first.
 */
function findSnippets(profile, only) {
  /** @type {Snippet[]} */
  const snippets = [];
  for (const source of profile.files) {
    for (const [line, symbol, weight] of source.ticks) {
      const { func } = profile.symbols[symbol];
      if (only && func !== only) continue;
      let snippet = snippets.at(-1);
      if (snippet?.source !== source || line - snippet.last > 2 * CONTEXT_LINES + 1 ||
          !snippet.names.has(func.name) && line > snippet.last) {
        snippet = { source, first: line, last: line, total: 0, weights: new Map(), names: new Set() };
        snippets.push(snippet);
      }
      snippet.last = line;
      snippet.total += weight;
      snippet.weights.set(line, (snippet.weights.get(line) ?? 0) + weight);
      snippet.names.add(func.name);
    }
  }
  return snippets.sort((a, b) => b.total - a.total).slice(0, MOST_SNIPPETS);
}

/**
 * @param {Profile} profile
 * @param {Snippet} snippet
 * @param {number} hottest The weight of the line with the strongest colour.
 */
function renderSnippet(profile, snippet, hottest) {
  const texts = new Map(snippet.source.text);
  const where = snippet.source.file + (texts.size ? '' : ' (source not at hand)');
  const block = element('div', 'snippet',
    element('h3', '', [...snippet.names].slice(0, 3).join(', '), element('span', 'where', where)));
  for (let line = snippet.first - CONTEXT_LINES; line <= snippet.last + CONTEXT_LINES; line++) {
    const weight = snippet.weights.get(line) ?? 0;
    if (!weight && !texts.has(line)) continue;
    const row = element('div', 'line', element('span', '', weight ? formatShare(profile, weight) : ''),
      element('span', 'quiet', `${line}`), element('code', '', texts.get(line) ?? ''));
    if (weight) {
      row.title = formatWeight(profile, weight);
      row.style.setProperty('--share', `${6 + 44 * weight / hottest}%`);
    }
    block.append(row);
  }
  return block;
}

/**
 * @param {Profile} profile
 * @param {Func | undefined} only
 */
function showHotLines(profile, only) {
  const snippets = findSnippets(profile, only);
  const hottest = Math.max(...snippets.flatMap((snippet) => [...snippet.weights.values()]));
  const none = profile.files.length ? 'No ticks fell on a known line of this function.'
    : 'This profile has no source lines. Ticks get them from the line tables of generated code.';
  byId('source-scope').textContent = only ? `in ${only.name}` : 'in all functions';
  byId('source').replaceChildren(...snippets.length
    ? snippets.map((snippet) => renderSnippet(profile, snippet, hottest))
    : [element('p', 'quiet', none)]);
  byId('source').scrollTo(0, 0);
}
