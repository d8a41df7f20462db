// Starts the SDK's own launcher, unchanged, and sends the engine the information that the launcher doesn't.
//
// Usage: node -r reads.cjs start.cjs SDK PRELOADS SOCKET ARGUMENT... Before it patches one of the SDK's internals, it
// checks that it exists. If it doesn't, the program still runs.
"use strict";

const fs = require("fs");
const Module = require("module");
const path = require("path");
const url = require("url");
const util = require("util");
const { mayHaveSkippedResources, watchApplies } = require("./applies.cjs");
const { reportFile, report } = require("./reads.cjs");
const { outputsRead, watchReferences } = require("./references.cjs");
const { watchUnsecret } = require("./revealed.cjs");

const [sdk, preloads, transformsSocket] = process.argv.splice(2, 3);
const LOGGED_ERROR = 32;
const FAILURES = ["uncaughtException", "unhandledRejection"];
const FRAME = /^\s+at (?:async )?(?:(.*?) \()?((?:file:\/\/)?\/.*):(\d+):(\d+)\)?$/;

function frameOf(text) {
  const [, name = "", where, line, column] = FRAME.exec(text) ?? [];
  if (!where) return {};
  const place = { line: Number(line), column: Number(column), name };
  if (!where.startsWith("file:")) return { ...place, file: where };
  // TypeScript in an ES module is compiled in another thread, so the SDK's own source mapping misses it.
  const mapped = Module.findSourceMap(where)?.findEntry(place.line - 1, place.column - 1);
  if (/\.m?tsx?$/.test(where) && mapped?.originalLine !== undefined) place.line = mapped.originalLine + 1;
  return { ...place, file: url.fileURLToPath(where) };
}

function describe(error) {
  if (process.versions.bun) error = require("./bun.cjs").asNodeError(error);
  if (!util.types.isNativeError(error) && typeof error?.message !== "string") {
    return { name: "", message: typeof error === "string" ? error : util.inspect(error), stack: "", frames: [] };
  }
  const stack = String(error.stack ?? "");
  return {
    name: String(error.name ?? ""),
    message: String(error.diagnosticText ?? error.message),
    code: String(error.code ?? ""),
    stack,
    frames: stack.split("\n").map(frameOf).filter((frame) => frame.file),
  };
}

// The SDK's handlers would log each error again, through a `util.inspect` that can take a minute.
function reportFailures() {
  let failed = false;
  for (const event of FAILURES) {
    process.on(event, (error) => {
      process.exitCode = LOGGED_ERROR;
      if (!failed) report({ failure: describe(error) });
      failed = true;
    });
  }
  const on = process.on;
  process.on = function (event, listener) {
    return FAILURES.includes(event) && listener.name === "uncaughtHandler" ? this : on.call(this, event, listener);
  };
  Error.stackTraceLimit = 50;
}

// The SDK would serve the program's transforms on a loopback port, which every user of the machine can reach. It is
// given a Unix socket's address in place of the port number, and passes that on to the engine.
function serveTransformsOnUnixSocket(socket) {
  if (!fs.existsSync(`${sdk}/proto/callback_grpc_pb.js`)) return;
  const callbacks = require(`${sdk}/proto/callback_grpc_pb`);
  const { Server } = require(require.resolve("@grpc/grpc-js", { paths: [fs.realpathSync(sdk)] }));
  const { addService, bindAsync } = Server.prototype;
  Server.prototype.addService = function (service, ...rest) {
    if (service === callbacks.CallbacksService) {
      this.bindAsync = (_, credentials, done) => bindAsync.call(this, socket, credentials, (error) => done(error, socket));
    }
    return addService.call(this, service, ...rest);
  };
  // The SDK calls its own server once, to see that it is up.
  callbacks.CallbacksClient = class extends callbacks.CallbacksClient {
    constructor(target, ...rest) {
      super(target.endsWith(socket) ? socket : target, ...rest);
    }
  };
}

// A resource's location is the line with `new`, not its class's constructor. The SDK's own stack parsing
// sometimes gets that wrong, and doesn't map TypeScript's lines in an ES module.
function fixSourceLines() {
  const isConstructor = (frame) => frame?.name?.startsWith("new ");
  const framesOf = (error) => error.stack.split("\n").slice(1).map(frameOf);
  const { Resource } = require(`${sdk}/resource`);
  if (typeof Resource.callsites === "function") {
    Resource.callsites = () => {
      const frames = framesOf(new Error());
      // An older SDK drops five frames, and assumes that the last of them is the constructor.
      return isConstructor(frames[4]) ? frames : [{}, ...frames];
    };
  } else if (fs.existsSync(`${sdk}/runtime/stackTrace.js`)) {
    Reflect.set(require(`${sdk}/runtime/stackTrace`), "getStackTrace", (skip) => {
      const frames = framesOf(new Error()).slice(1 + skip);
      if (frames.slice(0, 3).every(isConstructor)) frames[2] = {};
      return frames.map(({ file, line, column }) => file && { uri: url.pathToFileURL(file).href, line, column });
    });
  }
}

// The signal lets the engine delete what is undeclared while delete hooks can still run. The SDK sends it whenever
// the event loop is empty, and notices only afterwards that a resource still waits for a promise.
function signalOnlyWhenComplete() {
  const settings = require(`${sdk}/runtime/settings`);
  const signal = settings.signalAndWaitForShutdown;
  if (!signal) return;
  const isWaiting = () => require(`${sdk}/runtime/state`).getStore().leakCandidates?.size;
  Reflect.set(settings, "signalAndWaitForShutdown", () => (isWaiting() ? Promise.resolve() : signal()));
}

// A resource that an update leaves out is answered as failed and unknown, since older SDKs know only the first. Of
// those that know both, some would raise an error wherever the resource is used.
function takeUnknownAsSuccess() {
  const { RegisterResourceResponse, Result } = require(`${sdk}/proto/resource_pb`);
  const { getResult, getUnknown } = RegisterResourceResponse.prototype;
  if (!getUnknown) return;
  RegisterResourceResponse.prototype.getResult = function () {
    return getUnknown.call(this) ? Result.SUCCESS : getResult.call(this);
  };
}

// In a preview, the SDK takes the unset outputs of an unchanged resource for unknown. Whatever uses one would then be
// a change in every preview.
function makeFinalOutputsKnown() {
  const rpc = require(`${sdk}/runtime/rpc`);
  const { resolveProperties } = rpc;
  Reflect.set(rpc, "resolveProperties", (resource, resolvers, type, name, found, ...rest) => {
    const unset = found["stackdeck:final"] ? Object.keys(resolvers).map((key) => [key, undefined]) : [];
    return resolveProperties(resource, resolvers, type, name, { ...Object.fromEntries(unset), ...found }, ...rest);
  });
}

// Only Pulumi's generated SDKs are preloaded: loading them has no side effects, which is not known of other packages.
function reusableModules() {
  const isReusable = new Map();
  return Object.keys(require.cache).filter((file) => {
    const [folder] = /^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(file) ?? [];
    if (folder && !isReusable.has(folder)) isReusable.set(folder, isGeneratedSdk(folder));
    return isReusable.get(folder);
  });
}

function isGeneratedSdk(folder) {
  try {
    const manifest = JSON.parse(fs.readFileSync(`${folder}/package.json`, "utf8"));
    return manifest.name.startsWith("@pulumi/") && manifest.pulumi.resource === true;
  } catch {
    return false;
  }
}

function warmUp(files) {
  for (const file of files) {
    try {
      require(file);
    } catch {
      // It fails again in the program, where the user gets to see why.
    }
  }
}

reportFailures();
if (process.versions.bun) require("./bun.cjs");
// From Node.js 22.15 on, the loader of ES modules may bypass `fs`.
Module.registerHooks?.({
  resolve(specifier, context, next) {
    const found = next(specifier, context);
    if (found.url.startsWith("file:")) reportFile("read", new URL(found.url));
    return found;
  },
});
process.on("exit", () => report({ reusable: reusableModules(), skipped: mayHaveSkippedResources(sdk) }));
process.on("exit", () => report({ outputsRead: outputsRead() }));
process.once("beforeExit", () => report({ drained: true }));

// Before the SDK loads, since its modules copy what they import.
serveTransformsOnUnixSocket(transformsSocket);
process.argv[1] = path.join(sdk, "cmd/run");
// The launcher puts its arguments where the SDK looks for them, and goes on in a later tick.
require(process.argv[1]);
watchApplies(sdk);
watchUnsecret(sdk);
watchReferences(sdk);
fixSourceLines();
signalOnlyWhenComplete();
takeUnknownAsSuccess();
makeFinalOutputsKnown();
// The SDK sends four debug messages in sequence for each resource, and the engine discards them.
Reflect.set(require(`${sdk}/log`), "debug", () => Promise.resolve());
warmUp([sdk, ...JSON.parse(preloads)]);
if (process.env.STACKDECK_SOURCE_MAPS) process.setSourceMapsEnabled(true);
