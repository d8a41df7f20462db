// Type-checks a program as the SDK's ts-node would, and prints the errors and the files that it read as JSON.
//
// Usage: node check.cjs SDK TSCONFIG commonjs|module FILE..., in the program's folder.
"use strict";

const crypto = require("crypto");
const fs = require("fs");
const path = require("path");

const [sdk, tsconfig, kind, ...files] = process.argv.slice(2);
const isOwn = (file) => !file.includes("/node_modules/");
const read = {};

function compiler() {
  try {
    return require(require.resolve("typescript", { paths: [sdk] }));
  } catch {
    return require(path.join(sdk, "typescript-shim"));
  }
}

const ts = compiler();
const readFile = ts.sys.readFile;
ts.sys.readFile = (file, encoding) => {
  if (isOwn(file) && fs.existsSync(file)) {
    read[path.resolve(file)] ??= crypto.createHash("sha256").update(fs.readFileSync(file)).digest("hex");
  }
  return readFile(file, encoding);
};

function settings() {
  const { config = {}, error } = fs.existsSync(tsconfig) ? ts.readConfigFile(tsconfig, ts.sys.readFile) : {};
  const [major, minor] = ts.version.split(".").map(Number);
  const modern = major * 100 + minor >= 407;
  const compilerOptions = {
    target: modern && kind === "module" ? "ES2022" : "ES2020",
    module: modern ? "nodenext" : "commonjs",
    moduleResolution: modern ? "nodenext" : "node",
    ...config.compilerOptions,
  };
  const parsed = ts.parseJsonConfigFileContent({ ...config, compilerOptions }, ts.sys, path.dirname(path.resolve(tsconfig)));
  return { ...parsed, errors: error ? [error] : [] };
}

function check() {
  const { options, fileNames, errors } = settings();
  if (errors.length || options.noCheck) return errors;
  const declarations = fileNames.filter((file) => isOwn(file) && file.endsWith(".d.ts"));
  const program = ts.createProgram([...files, ...declarations], { ...options, noEmit: true });
  const own = program.getSourceFiles().filter((file) => isOwn(file.fileName) && !file.isDeclarationFile);
  return own.flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]);
}

const errors = check()
  .filter((found) => found.category === ts.DiagnosticCategory.Error)
  .map(({ file, start, code, messageText }) => [
    path.resolve(file?.fileName ?? tsconfig),
    file ? file.getLineAndCharacterOfPosition(start ?? 0).line + 1 : 1,
    `${ts.flattenDiagnosticMessageText(messageText, "\n")} (TS${code})`,
  ]);
console.log(JSON.stringify({ errors, read }));
