// Tracks each `apply` callback: which secrets pass through it, and whether it ran. A secret is reported to the engine
// before the program can print it.
"use strict";

const fs = require("fs");
const { reportAndWait } = require("./reads.cjs");

// Shorter values, such as a count or a flag computed from a secret, would mask the same number or word everywhere.
const MIN_COMPUTED_LENGTH = 4;
const reported = new Set();
const notRun = new Set();

// Collects the strings and numbers in a value, skipping Outputs and resources.
function textsOf(value) {
  const texts = new Set();
  const items = new Set([value]);
  for (const item of items) {
    if (["string", "number", "bigint"].includes(typeof item) || Buffer.isBuffer(item)) texts.add(String(item));
    else if (Array.isArray(item) || item instanceof Set || item instanceof Map) item.forEach((each) => items.add(each));
    else if (isPlainObject(item)) Object.values(item).forEach((each) => items.add(each));
  }
  return texts;
}

function isPlainObject(item) {
  return typeof item === "object" && item !== null && [Object.prototype, null].includes(Object.getPrototypeOf(item));
}

function reportSecrets(texts) {
  const fresh = [...texts].filter((text) => !reported.has(text));
  fresh.forEach((text) => reported.add(text));
  if (fresh.length) reportAndWait({ secret: fresh });
}

function reportComputed(result, given) {
  reportSecrets([...textsOf(result)].filter((text) => text.length >= MIN_COMPUTED_LENGTH && !given.has(text)));
  return result;
}

function callOnSecret(callback, value, caller) {
  const given = textsOf(value);
  // One secret makes a whole object or array secret, so the parts of those are not reported.
  if (typeof value === "string") reportSecrets(given);
  else if (typeof value === "number") reportComputed(value, new Set());
  // A library may return a whole chart because one of its values is secret. Not all of that chart is secret.
  const isLibrary = () => /\/node_modules\/(?!@pulumi\/pulumi\/)/.test(caller.stack.split("\n")[1]);
  const report = (result) => (typeof result === "object" && isLibrary() ? result : reportComputed(result, given));
  const result = callback(value);
  return result instanceof Promise ? result.then(report) : report(result);
}

function watchApplies(sdk) {
  const outputs = require(`${sdk}/output`);
  const { secret, output } = outputs;
  const report = (value) => (reportSecrets(textsOf(value)), value);
  // Report the value again when the Outputs and promises inside it have resolved.
  Reflect.set(outputs, "secret", (value) => secret(output(report(value)).apply(report, true)));

  const { apply } = outputs.Output.prototype;
  outputs.Output.prototype.apply = function (callback, ...rest) {
    let isSecret = false;
    this.isSecret.then((answer) => (isSecret = answer), () => {});
    const entry = { callback };
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 1;
    Error.captureStackTrace(entry, outputs.Output.prototype.apply);
    Error.stackTraceLimit = stackTraceLimit;
    notRun.add(entry);
    const watched = (value) => {
      notRun.delete(entry);
      return isSecret ? callOnSecret(callback, value, entry) : callback(value);
    };
    return apply.call(this, watched, ...rest);
  };
}

// Whether a callback that could declare a resource didn't run. One that calls nothing can't, nor can the SDK's own.
function mayHaveSkippedResources(sdk) {
  const sources = [...notRun].map(({ callback }) => String(callback));
  const calling = sources.filter((source) => /\(/.test(source.slice(source.search(/=>|\{/))));
  if (!calling.length) return false;
  const files = [`${sdk}/output.js`, `${sdk}/stackReference.js`].filter((file) => fs.existsSync(file));
  const own = files.map((file) => fs.readFileSync(file, "utf8")).join("\n");
  return calling.some((source) => !own.includes(source));
}

module.exports = { watchApplies, mayHaveSkippedResources };
