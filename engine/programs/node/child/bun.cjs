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

// Gives the errors of Bun's loader the form that they have in Node.js.
function asNodeError(error) {
  const first = error?.name === "AggregateError" && error.errors?.[0]?.name === "BuildMessage" ? error.errors[0] : error;
  if (first?.name === "BuildMessage" && first.position) {
    const { file, line, column } = first.position;
    return { name: "Error", message: first.message, stack: `    at ${file}:${line}:${column}` };
  }
  if (first?.name === "ResolveMessage" && first.referrer?.startsWith("/")) {
    return { name: "Error", message: `Cannot find module '${first.specifier}' imported from ${first.referrer}` };
  }
  return error;
}

module.exports = { asNodeError };
