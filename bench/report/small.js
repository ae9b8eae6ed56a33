// Half a second of sorting, matching and JSON.
'use strict';

/** @param {number} seed @returns {number} */
function churn(seed) {
  const rows = Array.from({ length: 2000 }, (_, i) => ({ id: (seed + i * 7919) % 10007, name: `row ${i}` }));
  rows.sort((a, b) => a.id - b.id);
  return JSON.parse(JSON.stringify(rows)).filter((row) => /[1-3]7$/.test(row.name)).length;
}

for (let seed = 0; process.cpuUsage().user < 5e5; seed++) churn(seed);
