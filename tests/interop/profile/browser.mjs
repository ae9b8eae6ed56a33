// Opens the exports that readers.c wrote in the working directory, in headless Chromium.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';

const modules = `${process.env.JITSCOPE_TOOLS}/npm/node_modules`;
const { chromium } = createRequire(import.meta.url)(`${modules}/playwright-core`);
const MARKUP = '</script><img src=x onerror=alert(1)>';
const ROW_HEIGHT = 20;

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ['--disable-gpu', '--disable-quic'],
});
after(() => browser.close());
const page = await browser.newPage({ offline: true, viewport: { width: 1200, height: 800 } });
page.setDefaultTimeout(120_000);

/** @type {string[]} */
const surprises = [];
page.on('pageerror', (error) => surprises.push(error.message));
page.on('dialog', (dialog) => surprises.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
page.on('request', (request) => request.isNavigationRequest() || surprises.push(request.url()));

/**
 * Tests one of our pages, which must raise no error and fetch nothing.
 * @param {string} name
 * @param {string} file
 * @param {() => Promise<void>} body
 */
const pageTest = (name, file, body) => test(name, async () => {
  surprises.length = 0;
  await page.goto(pathToFileURL(file).href);
  await body();
  assert.deepEqual(surprises, []);
});

/**
 * @param {string} selector
 * @returns {Promise<string[]>}
 */
const texts = (selector) => page.$$eval(selector, (all) => all.map((one) => one.textContent));
const names = () => texts('#functions .name > :nth-child(2)');
const selected = async () => (await texts('#status span')).slice(0, 2).join(': ');

/** @param {...string} keys */
async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/**
 * The colour near the top of a frame, above its label.
 * @param {number} share How far along the row.
 * @param {number} row
 * @returns {Promise<string>}
 */
const colorAt = (share, row) => page.$eval('canvas', (canvas, [along, y]) =>
  canvas.getContext('2d').getImageData(canvas.width * along, y, 1, 1).data.join(),
[share, row * ROW_HEIGHT + 2]);

pageTest('names and sources stay text', 'mixed.html', async () => {
  assert.deepEqual(await texts('h1'), ['mixed </title>']);
  assert.match((await texts('#facts'))[0], /^1,000 ticks .* 3 lost$/);
  for (const name of [MARKUP, 'a;b', 'café,\n"q"\\\ufffd']) assert.ok((await names()).includes(name));
  assert.ok((await texts('code')).includes('  if (n < 2) return n; // </script><!--<script>'));
  assert.deepEqual(await texts('img'), []);
});

pageTest('the table has the totals, and sorts', 'mixed.html', async () => {
  assert.deepEqual(await texts('tbody tr:first-child .number span'), ['425', '42.5%', '615', '61.5%']);
  await page.click('th:has-text("Total")');
  assert.deepEqual((await names()).slice(0, 2), ['main', 'fib']);
  await page.click('th:has-text("Total")');
  assert.equal((await names())[0], '(idle)');
  await page.click('tbody tr:has-text("add")');
  assert.deepEqual(await texts('.line[title]'), ['15.0%8  return a + b; }']);
});

pageTest('frames are coloured by tier, and a click zooms', 'mixed.html', async () => {
  const [optimized, interpreted] = [await colorAt(0.2, 2), await colorAt(0.5, 2)];
  assert.notEqual(optimized, interpreted);
  await page.click('canvas', { position: { x: 570, y: 2.5 * ROW_HEIGHT } });
  assert.equal(await selected(), 'fib: 140 ticks (14.0%), self 100 ticks (10.0%)');
  assert.equal(await colorAt(0.2, 2), interpreted);
  await press('Escape');
  assert.equal(await colorAt(0.2, 2), optimized);
});

pageTest('the keyboard moves, merges, inverts and searches', 'mixed.html', async () => {
  await press('ArrowDown', 'ArrowDown');
  assert.match(await selected(), /^fib: 450 ticks/);
  await press('m', 'ArrowDown', 'ArrowDown');
  assert.match(await selected(), /^fib: 590 ticks/);
  await press('i', 'ArrowDown', 'ArrowRight', 'Enter', 'ArrowDown');
  assert.equal(await selected(), 'fib: 150 ticks (15.0%)');
  await press('i');
  const plain = await colorAt(0.2, 2);
  await press('/', 'S', 'o', 'r', 't');
  assert.deepEqual(await texts('#matched'), ['1 function, in 7.5% of the profile']);
  assert.deepEqual(await names(), ['sort']);
  assert.notEqual(await colorAt(0.2, 2), plain);
});

pageTest('a trace shows time and calls', 'traced.html', async () => {
  assert.deepEqual(await texts('tbody tr:first-child td'), ['work', '30', '8 ms80.0%', '8 ms80.0%']);
});

pageTest('an empty profile says so', 'empty.html', async () => {
  await press('i', 'ArrowDown', 'Enter');
  assert.match((await texts('#facts'))[0], /^0 ticks/);
});

pageTest('a very deep stack is cut in the middle', 'deep.html', async () => {
  await press('i');
  assert.deepEqual(await names(), ['down', 'bottom', '(deeper frames)']);
});

pageTest('100,000 nodes make a small document', 'wide.html', async () => {
  assert.match((await texts('#facts'))[0], /^100,000 ticks/);
  await press('i', 'm', 'i', 'ArrowDown', 'Enter');
  assert.match(await selected(), /^f\d+: /);
  assert.ok(await page.locator('*').count() < 2000);
});

/**
 * Has speedscope import a file and save it in its own format, then sums the self weights by name.
 * @param {string} file
 */
async function speedscopeWeights(file) {
  await page.goto(pathToFileURL(`${modules}/speedscope/dist/release/index.html`).href);
  await page.setInputFiles('input[type=file]', file);
  const download = page.waitForEvent('download');
  await page.getByText('Export').click();
  const { shared, profiles: [profile] } = JSON.parse(readFileSync(await (await download).path(), 'utf8'));
  /** @type {Map<string, number>} */
  const weights = new Map();
  const stack = [];
  let previous = profile.startValue;
  for (const { type, frame, at } of profile.events) {
    if (stack.length) weights.set(stack.at(-1), (weights.get(stack.at(-1)) ?? 0) + at - previous);
    if (type === 'O') stack.push(shared.frames[frame].name);
    else stack.pop();
    previous = at;
  }
  return weights;
}

// speedscope leaves the idle ticks out of a cpuprofile.
for (const [file, tick, total] of [
  ['mixed.cpuprofile', 1000, 995], ['mixed.pprof', 1e6, 1000], ['mixed.folded', 1, 1000],
]) {
  test(`speedscope finds the same totals in ${file}`, async () => {
    const weights = await speedscopeWeights(file);
    assert.equal([...weights.values()].reduce((a, b) => a + b), total * tick);
    assert.equal(weights.get('fib'), 425 * tick);
    assert.equal(weights.get(MARKUP), 60 * tick);
    assert.equal(weights.get('(garbage collector)'), 80 * tick);
  });
}

test('speedscope finds the time of the text report in trace events', async () => {
  const weights = await speedscopeWeights('calls.json');
  const milliseconds = Number(/([\d.]+) ms in calls/.exec(readFileSync('calls.txt', 'utf8'))?.[1]);
  assert.deepEqual([...weights.keys()].map((name) => name.split(' ')[0]).sort(), ['*foo', '^bar', '^foo', '^main']);
  assert.ok(Math.abs([...weights.values()].reduce((a, b) => a + b) / 1000 - milliseconds) < 0.002);
});

test("DevTools' own model finds the same totals", async () => {
  await page.goto('devtools://devtools/bundled/devtools_app.html');
  /** @param {string} file */
  const read = (file) => page.evaluate(async (text) => {
    const { CPUProfileDataModel } = await import('./models/cpu_profile/cpu_profile.js');
    const model = new CPUProfileDataModel.CPUProfileDataModel(JSON.parse(text));
    const main = model.root.children.find((node) => node.functionName === 'main');
    return [model.totalHitCount, ...[main, model.gcNode].map((node) => Math.round(node?.total ?? 0))];
  }, readFileSync(file, 'utf8'));
  assert.deepEqual(await read('mixed.cpuprofile'), [1000, 880, 80]);
  assert.deepEqual(await read('traced.cpuprofile'), [10000, 10, 0]);
});
