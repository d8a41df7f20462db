// Makes each output of a StackReference known or unknown by itself, and notes which ones the program asks for.
//
// A preview may answer a reference with another stack's planned outputs. To the SDK, one unknown among them makes them
// all unknown. The SDK's own answer stands wherever its exports give nothing better.
"use strict";

const fs = require("fs");

// For each reference: its `outputs`, its URN, the names asked for, how many are still awaited, and whether it may
// read any output.
const references = new Map();
let isInSdk = false;

// The SDK assigns `outputs` while it constructs a reference.
function watchWholeOutputs(prototype) {
  Object.defineProperty(prototype, "outputs", {
    configurable: true,
    set(outputs) {
      const use = { outputs, urn: undefined, names: new Set(), awaited: 0, readsAny: false };
      references.set(this, use);
      Object.defineProperty(this, "outputs", {
        configurable: true,
        enumerable: true,
        get() {
          if (!isInSdk) use.readsAny = true;
          return use.outputs;
        },
        set: (value) => (use.outputs = value),
      });
      Promise.resolve()
        .then(() => this.urn.promise())
        .then((urn) => (use.urn = urn), () => {});
    },
  });
}

function note(use, name) {
  use.awaited += 1;
  Promise.all([name.promise(), name.isSecret]).then(([text, isSecret]) => {
    use.awaited -= 1;
    if (typeof text === "string" && !isSecret) use.names.add(text);
    else use.readsAny = true;
  }, () => {});
}

// Returns the reference's outputs, with the SDK's markers in them, if only some are unknown.
async function partlyKnown(use, { isUnknown }) {
  if (!use || (await use.outputs.isKnown)) return undefined;
  const outputs = await use.outputs.promise(true);
  return typeof outputs === "object" && outputs !== null && !isUnknown(outputs) ? outputs : undefined;
}

function perOutput(stock, isRequired, sdk) {
  return function (given) {
    const use = references.get(this);
    if (!use) return stock.call(this, given);
    const name = sdk.output(given);
    note(use, name);
    let coarse;
    isInSdk = true;
    try {
      coarse = stock.call(this, given);
    } finally {
      isInSdk = false;
    }
    if (!sdk.isDryRun()) return coarse;

    const lookUp = async () => {
      const [outputs, key] = await Promise.all([partlyKnown(use, sdk), name.promise()]);
      if (!outputs || key === undefined) return Promise.all([coarse.promise(), coarse.isKnown]);
      if (isRequired && !Object.hasOwn(outputs, key)) {
        throw new Error(`Required output '${key}' does not exist on stack '${await this.name.promise()}'.`);
      }
      // An Output whose value has a marker in it is unknown, but `output.key` still reaches the known parts.
      return [outputs[key], true];
    };
    const found = lookUp();
    const [value, isKnown] = [0, 1].map((position) => found.then((parts) => parts[position]));
    return new sdk.Output(coarse.resources(), value, isKnown, coarse.isSecret, coarse.allResources());
  };
}

// The SDK would answer as for an output that doesn't exist, and the plan would be made from that.
function refusingUnknown(stock, sdk) {
  return async function (name) {
    if ((await partlyKnown(references.get(this), sdk)) && !(await this.getOutput(name).isKnown)) {
      throw new Error(
        `the output ${name} of ${await this.name.promise()} is not known until that stack is updated, ` +
          `so ${stock.name} has no value to give. Update it first, or use getOutput.`,
      );
    }
    return stock.call(this, name);
  };
}

function watchReferences(folder) {
  if (!fs.existsSync(`${folder}/stackReference.js`)) return;
  const { prototype } = require(`${folder}/stackReference`).StackReference;
  const { Output, output, isUnknown } = require(`${folder}/output`);
  const sdk = { Output, output, isUnknown, isDryRun: require(`${folder}/runtime/settings`).isDryRun };
  const needed = [...Object.values(sdk), prototype.getOutput, prototype.requireOutput];
  if ("outputs" in prototype || needed.some((each) => typeof each !== "function")) return;
  watchWholeOutputs(prototype);
  prototype.getOutput = perOutput(prototype.getOutput, false, sdk);
  prototype.requireOutput = perOutput(prototype.requireOutput, true, sdk);
  for (const name of ["getOutputDetails", "getOutputValue", "requireOutputValue"]) {
    if (prototype[name]) prototype[name] = refusingUnknown(prototype[name], sdk);
  }
}

// The names that each reference was asked for, by its URN. One that may read any output is left out.
function outputsRead() {
  const exact = [...references.values()].filter((use) => use.urn && !use.readsAny && !use.awaited);
  return Object.fromEntries(exact.map((use) => [use.urn, [...use.names]]));
}

module.exports = { watchReferences, outputsRead };
