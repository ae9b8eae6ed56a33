// compare.js JITSCOPE: records logs with this node, and holds jitscope's reports against its own.
'use strict';
const assert = require('assert');
const { execFileSync } = require('child_process');
const fs = require('fs');

/** @param {string} program @param {string[]} args @returns {string} */
const run = (program, args) =>
  execFileSync(program, args, { encoding: 'utf8', maxBuffer: 1 << 30, stdio: 'pipe' });

/** @param {...string} args @returns {string} */
const ours = (...args) => run(process.argv[2], ['report', ...args]);

// node takes seconds to read symbols, and they have no bearing on JavaScript's rows.
/** @param {...string} args @returns {string} */
const theirs = (...args) =>
  run(process.execPath, ['--no-warnings', '--prof-process', '--nm=true', '--objdump=true', ...args]);

/** @param {string} log @param {...string} workloads @returns {string[]} its lines */
function record(log, ...workloads) {
  const flags = ['--prof', '--prof-sampling-interval=250', '--no-logfile-per-isolate', `--logfile=${log}`];
  run(process.execPath, [...flags, `${__dirname}/workload.js`, ...workloads]);
  return fs.readFileSync(log, 'utf8').split('\n');
}

/** @param {string} report @param {string} title @returns {[string, number][]} names and ticks */
function rows(report, title) {
  const section = report.split(` [${title}]:\n`)[1].split('\n\n')[0];
  return section.split('\n').slice(1).map((row) => [row.slice(25), parseInt(row)]);
}

/** @param {string} line @returns {boolean} */
const isLibrary = (line) => line.startsWith('shared-library,');

/** @param {string[]} lines */
function javascriptRowsAreEqual(lines) {
  const expected = rows(theirs('v8.log'), 'JavaScript');
  assert(expected.some(([name]) => name.includes('fib')));
  assert.deepStrictEqual(rows(ours(), 'JavaScript'), expected);

  const libraries = lines.filter(isLibrary).map((line) => line.split(',').map(Number));
  const outside = topAddresses(lines).filter((pc) => !libraries.some((l) => pc >= l[2] && pc < l[3]));
  assert(Number(/(\d+) unaccounted/.exec(ours())[1]) <= outside.length);
}

/** @param {string[]} lines @returns {number[]} */
function topAddresses(lines) {
  const ticks = lines.filter((line) => line.startsWith('tick,')).map((line) => line.split(','));
  return ticks.map((tick) => Number(tick[tick[3] === '1' ? 4 : 1]));
}

// Without libraries there is nothing that node gets wrong, so all must be equal.
/** @param {string[]} lines */
function wholeReportsAreEqual(lines) {
  const marked = lines.filter((line) => !isLibrary(line));
  for (const share of [0.95, 0.9, 0.8]) marked.splice(marked.length * share, 0, 'current-time,1');
  fs.writeFileSync('bare.log', marked.join('\n'));
  for (const flags of [
    [],
    ['--separate-ic=false', '--separate-stubs=false', '--ignore-unknown', '--call-graph-size=9', '--timed-range'],
    ['-j', '--separate-bytecodes=true', '--range=50,250', '--distortion=3000'],
  ]) {
    assert.strictEqual(ours(...flags, 'bare.log'), theirs(...flags, 'bare.log'), flags.join(' '));
  }

  const [mine, expected] = [ours, theirs].map((report) => JSON.parse(report('--preprocess', 'bare.log')));
  for (const code of expected.code) if (code.kind === 'Baseline') code.kind = 'Sparkplug'; // node 18's word
  for (const key of ['code', 'functions', 'ticks']) assert.deepStrictEqual(mine[key], expected[key], key);
  const scripts = (/** @type {any} */ json) => json.scripts.map((s) => s && [s.id, s.url, s.source]);
  assert.deepStrictEqual(scripts(mine), scripts(expected));
}

// Each sized function that nm places a tick in, in the binary that holds V8, has those ticks.
/** @param {string[]} lines */
function nativeRowsAgreeWithNm(lines) {
  const size = (/** @type {string[]} */ library) => Number(library[3]) - Number(library[2]);
  const [, path, start] = lines.filter((line) => isLibrary(line) && /\/(lib)?node[^/]*$/.test(line))
    .map((line) => line.split(',')).sort((a, b) => size(b) - size(a))[0];
  const [, offset, address] = /LOAD +(\S+) +(\S+).* R E /.exec(run('readelf', ['-lW', path]));
  const base = Number(start) + Number(offset) - Number(address);
  const listing = run('nm', ['-S', '-p', path]) || run('nm', ['-S', '-p', '-D', path]);
  const symbols = [...listing.matchAll(/^(\w{16}) (\w{16}) [tTwW] (\S+)/gm)]
    .map(([, at, size, name]) => ({ at: base + parseInt(at, 16), size: parseInt(size, 16), name }));

  /** @type {Map<string, number>} from a function's names, one to a line */
  const expected = new Map();
  const pcs = topAddresses(lines);
  const pages = new Set(pcs.map((pc) => Math.floor(pc / 4096)));
  const near = symbols.filter((s) => s.size > 4096 || [s.at, s.at + s.size].some((at) => pages.has(Math.floor(at / 4096))));
  for (const pc of pcs) {
    const names = near.filter((s) => pc >= s.at && pc < s.at + s.size).map((s) => s.name).join('\n');
    if (names) expected.set(names, (expected.get(names) ?? 0) + 1);
  }
  assert(expected.size > 5);
  const actual = new Map(rows(ours(), 'C++'));
  const demangled = execFileSync('c++filt', ['-i'], { input: [...expected.keys()].join('\n\n'), encoding: 'utf8' });
  [...expected.values()].forEach((ticks, i) => {
    const names = demangled.split('\n\n')[i].split('\n');
    assert(names.some((name) => actual.get(name) >= ticks), `${ticks} ticks in ${names}`);
  });
}

// node 20 maps its builtins a second time, and the kernel says where. Ticks there must get the names
// that they would have at the same file offset in the first mapping.
/** @param {string[]} lines */
function copiedBuiltinsAreNamed(lines) {
  const [, , range] = lines.find((line) => line.startsWith('new,CodeRange,')).split(',').map(Number);
  const libraries = lines.filter(isLibrary).map((line) => line.split(',').map(Number));
  const copy = [...fs.readFileSync('maps', 'utf8').matchAll(/^(\w+)-(\w+) r-xp (\w+) .* (\/.*)$/gm)]
    .map(([, from, to, offset, path]) => ({ from: parseInt(from, 16), to: parseInt(to, 16), offset: parseInt(offset, 16), path }))
    .find(({ from }) => from > range && from < range + 2 ** 29 && !libraries.some((l) => from >= l[2] && from < l[3]));
  const first = lines.find((line) => line.startsWith('code-creation,Builtin,')).split(',')[4];
  if (!copy || Number(first) === copy.from) return;
  const base = Number(lines.find((line) => line.startsWith(`shared-library,${copy.path},`)).split(',')[2]);
  const original = (/** @type {string} */ at) =>
    Number(at) >= copy.from && Number(at) < copy.to ? `0x${(Number(at) - copy.from + copy.offset + base).toString(16)}` : at;
  const moved = lines.map((line) => (line.startsWith('tick,') ? line.replace(/0x\w+/g, original) : line));
  assert.notDeepStrictEqual(moved, lines);
  fs.writeFileSync('moved.log', moved.join('\n'));
  assert.strictEqual(ours(), ours('moved.log').replace('moved.log', 'v8.log'));
}

function oddNamesAreWhole() {
  record('names.log', 'names');
  const report = ours('names.log');
  for (const name of ['a,b ', 'x\\ny ', 'c\\n€ ']) assert(report.includes(name), name);
}

const lines = record('v8.log', 'recursion', 'text', 'churn');
javascriptRowsAreEqual(lines);
wholeReportsAreEqual(lines);
nativeRowsAgreeWithNm(lines);
copiedBuiltinsAreNamed(lines);
oddNamesAreWhole();
