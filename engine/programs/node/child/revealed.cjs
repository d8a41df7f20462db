// Tells the engine which stack outputs are the result of `pulumi.unsecret`.
"use strict";

const { reportAndWait } = require("./reads.cjs");

function watchUnsecret(sdk) {
  const outputs = require(`${sdk}/output`);
  const stack = require(`${sdk}/runtime/stack`);
  const { unsecret } = outputs;
  const { runInPulumiStack } = stack;
  if (!unsecret || !runInPulumiStack) return;
  const results = new Set();
  Reflect.set(outputs, "unsecret", (value) => {
    const result = unsecret(value);
    results.add(result);
    return result;
  });
  const report = (exported) => {
    const names = results.size ? Object.keys(exported ?? {}).filter((name) => results.has(exported[name])) : [];
    if (names.length) reportAndWait({ revealed: names });
    return exported;
  };
  Reflect.set(stack, "runInPulumiStack", (init) => runInPulumiStack(async () => report(await init())));
}

module.exports = { watchUnsecret };
