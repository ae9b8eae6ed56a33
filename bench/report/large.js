// Loads the TypeScript compiler afresh and has it compile itself, until the log is large enough.
'use strict';
const fs = require('fs');
const vm = require('vm');

const [log, bytes] = [process.argv[2], Number(process.argv[3])];
const path = '/usr/share/nodejs/typescript/lib/typescript.js';
const source = fs.readFileSync(path, 'utf8');

for (let round = 0; fs.statSync(log).size < bytes; round++) {
  const module = { exports: {} };
  const wrapped = `(function (module, require, __filename, __dirname) {${source}\n}) // ${round}`;
  vm.runInThisContext(wrapped, { filename: path })(module, require, path, '.');
  module.exports.transpileModule(source, { compilerOptions: { target: 'es5' } });
}
