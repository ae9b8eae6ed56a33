// Runs each workload that is named, for a tenth of a second of CPU time, and saves the memory map.
'use strict';

/** @type {Record<string, (now: number) => unknown>} */
const workloads = {
  recursion() {
    const fib = (/** @type {number} */ n) => (n < 2 ? n : fib(n - 1) + fib(n - 2));
    return fib(24);
  },
  text() {
    const rows = Array.from({ length: 2000 }, (_, i) => ({ name: `row ${(i * 7919) % 1009}` }));
    rows.sort((a, b) => (a.name < b.name ? -1 : 1));
    return JSON.stringify(rows).match(/row [1-3]+7/g);
  },
  // Code that is made, optimised, thrown away and collected.
  churn() {
    const sum = new Function('n', `let s = ${Math.random()}; while (n--) s += n % 7; return s;`);
    return [sum(1e5), sum('100'), new Array(1e5).fill({})];
  },
  names() {
    const spin = 'for (var i = 0, s = 0; i < 2e6; i++) s += i % 3; return s';
    for (const name of ['a,b', 'x\\ny', 'c\\\\n€']) (0, eval)(`({ '${name}'() { ${spin} } })['${name}']()`);
  },
};

for (const name of process.argv.slice(2)) {
  const start = process.cpuUsage();
  while (process.cpuUsage(start).user < 1e5) workloads[name](Date.now());
}
require('fs').writeFileSync('maps', require('fs').readFileSync('/proc/self/maps'));
