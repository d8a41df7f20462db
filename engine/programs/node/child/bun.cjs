// Reports what a program reads through Bun's own loader and file API, neither of which goes through `fs`.
"use strict";

const { reportFile, report } = require("./reads.cjs");

const { file, write } = Bun;
Bun.file = (name, ...rest) => (reportFile("read", name), file(name, ...rest));
Bun.write = (target, ...rest) => (reportFile("wrote", target?.name ?? target), write(target, ...rest));

// In Bun the cache holds ES modules too.
process.on("exit", () => {
  const own = (name) => name.startsWith("/") && !name.includes("/node_modules/") && !name.startsWith(__dirname);
  report({ imported: Object.keys(require.cache).filter(own) });
});
