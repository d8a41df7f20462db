// Tells the engine which files the program reads. Node.js loads this first, in every thread, so it also sees what
// a loader reads. Each digest is taken just before the read, so that a save in between shows as a change.
"use strict";

const crypto = require("crypto");
const fs = require("fs");
const Module = require("module");
const path = require("path");
const url = require("url");

const { openSync, closeSync, readSync, statSync, writeSync } = fs;
const CHANNEL = Number(process.env.STACKDECK_CHANNEL);
const WRITING = fs.constants.O_WRONLY | fs.constants.O_RDWR;
const reported = new Set();

// The SDK sets up TypeScript for ES modules only if it finds no preload, and a forked process has no channel.
const position = process.execArgv.indexOf(__filename);
if (position > 0) process.execArgv.splice(position - 1, 2);

function report(message) {
  const data = Buffer.from(`${JSON.stringify(message)}\n`);
  for (let sent = 0; sent < data.length; ) sent += writeSync(CHANNEL, data, sent);
}

// Returns once the engine has processed the message.
function reportAndWait(message) {
  report(message);
  readSync(CHANNEL, Buffer.alloc(1));
}

function digest(file) {
  try {
    if (!statSync(file).isFile()) return "";
    const [hash, block, descriptor] = [crypto.createHash("sha256"), Buffer.allocUnsafe(1 << 16), openSync(file)];
    for (let size; (size = readSync(descriptor, block)); ) hash.update(block.subarray(0, size));
    closeSync(descriptor);
    return hash.digest("hex");
  } catch {
    return "";
  }
}

function reportFile(kind, name) {
  try {
    if (typeof name !== "string" && !(name instanceof URL) && !Buffer.isBuffer(name)) return;
    const file = path.resolve(name instanceof URL ? url.fileURLToPath(name) : String(name));
    if (`${file}/`.includes("/node_modules/") || file.startsWith(__dirname) || reported.has(kind + file)) return;
    reported.add(kind + file);
    report({ [kind]: file, digest: kind === "read" ? digest(file) : undefined });
  } catch {
    // An exception here would reach the program, from a call that might otherwise succeed.
  }
}

// Ignores listings by the launcher and the compiler, since a new file doesn't change what they do.
function reportListing(name) {
  const frames = String(new Error().stack).split("\n").slice(1);
  const caller = frames.find((frame) => frame.includes("/") && !frame.includes(__filename) && !frame.includes("node:"));
  if (!/\/@pulumi\/(pulumi\/)?(cmd|vendor)\/|\/node_modules\/(typescript|ts-node)\//.test(caller)) reportFile("listed", name);
}

function watch(owner, name, listener) {
  if (!owner[name]) return;
  owner[name] = new Proxy(owner[name], {
    apply(original, self, given) {
      listener(...given);
      return Reflect.apply(original, self, given);
    },
  });
}

const writes = (flags) => (typeof flags === "number" ? flags & WRITING : typeof flags === "string" && /[wa+]/.test(flags));
const listeners = {
  readFile: (name) => reportFile("read", name),
  open: (name, flags) => reportFile(writes(flags) ? "wrote" : "read", name),
  readdir: reportListing,
  opendir: reportListing,
  writeFile: (name) => reportFile("wrote", name),
  appendFile: (name) => reportFile("wrote", name),
  rename: (_, target) => reportFile("wrote", target),
  copyFile: (source, target) => [reportFile("read", source), reportFile("wrote", target)],
};
for (const [name, listener] of Object.entries(listeners)) {
  watch(fs, name, listener);
  watch(fs, `${name}Sync`, listener);
  watch(fs.promises, name, listener);
}
watch(Module.prototype, "load", (name) => [reportFile("read", name), reportFile("loaded", name)]);
Module.syncBuiltinESMExports();

module.exports = { reportFile, report, reportAndWait };
