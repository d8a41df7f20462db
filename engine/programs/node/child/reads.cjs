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
const told = new Set();

// The SDK sets up TypeScript for ES modules only if it finds no preload, and a forked process has no channel.
const position = process.execArgv.indexOf(__filename);
if (position > 0) process.execArgv.splice(position - 1, 2);

function tell(message) {
  const data = Buffer.from(`${JSON.stringify(message)}\n`);
  for (let sent = 0; sent < data.length; ) sent += writeSync(CHANNEL, data, sent);
}

// Returns once the engine has taken it in.
function tellAndWait(message) {
  tell(message);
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

function note(kind, name) {
  try {
    if (typeof name !== "string" && !(name instanceof URL) && !Buffer.isBuffer(name)) return;
    const file = path.resolve(name instanceof URL ? url.fileURLToPath(name) : String(name));
    if (`${file}/`.includes("/node_modules/") || file.startsWith(__dirname) || told.has(kind + file)) return;
    told.add(kind + file);
    tell({ [kind]: file, digest: kind === "read" ? digest(file) : undefined });
  } catch {
    // An exception here would become the program's, from a call that may well succeed.
  }
}

// The launcher and the compiler look through the project, and no new file there changes what they do.
function noteListing(name) {
  const frames = String(new Error().stack).split("\n").slice(1);
  const caller = frames.find((frame) => frame.includes("/") && !frame.includes(__filename) && !frame.includes("node:"));
  if (!/\/@pulumi\/(pulumi\/)?(cmd|vendor)\/|\/node_modules\/(typescript|ts-node)\//.test(caller)) note("listed", name);
}

function watch(owner, name, notice) {
  if (!owner[name]) return;
  owner[name] = new Proxy(owner[name], {
    apply(original, self, given) {
      notice(...given);
      return Reflect.apply(original, self, given);
    },
  });
}

const writes = (flags) => (typeof flags === "number" ? flags & WRITING : typeof flags === "string" && /[wa+]/.test(flags));
const notices = {
  readFile: (name) => note("read", name),
  open: (name, flags) => note(writes(flags) ? "wrote" : "read", name),
  readdir: noteListing,
  opendir: noteListing,
  writeFile: (name) => note("wrote", name),
  appendFile: (name) => note("wrote", name),
  rename: (_, target) => note("wrote", target),
  copyFile: (source, target) => [note("read", source), note("wrote", target)],
};
for (const [name, notice] of Object.entries(notices)) {
  watch(fs, name, notice);
  watch(fs, `${name}Sync`, notice);
  watch(fs.promises, name, notice);
}
watch(Module.prototype, "load", (name) => [note("read", name), note("loaded", name)]);
Module.syncBuiltinESMExports();

module.exports = { note, tell, tellAndWait };
