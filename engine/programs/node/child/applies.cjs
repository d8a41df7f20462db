// Follows each `apply` callback: which secrets pass through it, and whether it ran. The engine is told of a secret
// before the program can print it.
"use strict";

const fs = require("fs");
const { tellAndWait } = require("./reads.cjs");

// A count or a flag that is computed from a secret would mask the same number or word everywhere.
const SHORTEST_COMPUTED = 4;
const told = new Set();
const notRun = new Set();

// Each text and number in a value, without those of Outputs and resources.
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

function tellSecrets(texts) {
  const fresh = [...texts].filter((text) => !told.has(text));
  fresh.forEach((text) => told.add(text));
  if (fresh.length) tellAndWait({ secret: fresh });
}

function tellComputed(result, given) {
  tellSecrets([...textsOf(result)].filter((text) => text.length >= SHORTEST_COMPUTED && !given.has(text)));
  return result;
}

function callOnSecret(callback, value, caller) {
  const given = textsOf(value);
  // One secret inside makes an object or array secret as a whole, so its other parts are not told.
  if (typeof value === "string") tellSecrets(given);
  else if (typeof value === "number") tellComputed(value, new Set());
  // A library may give a whole chart for one secret among its values, and not all of that is secret.
  const isLibrary = () => /\/node_modules\/(?!@pulumi\/pulumi\/)/.test(caller.stack.split("\n")[1]);
  const tell = (result) => (typeof result === "object" && isLibrary() ? result : tellComputed(result, given));
  const result = callback(value);
  return result instanceof Promise ? result.then(tell) : tell(result);
}

function watchApplies(sdk) {
  const outputs = require(`${sdk}/output`);
  const { secret, output } = outputs;
  const tell = (value) => (tellSecrets(textsOf(value)), value);
  // Again once the Outputs and promises inside it have their values.
  Reflect.set(outputs, "secret", (value) => secret(output(tell(value)).apply(tell, true)));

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
  const own = fs.readFileSync(`${sdk}/output.js`, "utf8");
  return calling.some((source) => !own.includes(source));
}

module.exports = { watchApplies, mayHaveSkippedResources };
