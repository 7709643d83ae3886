// Bundles a plugin, its imports and the SDK into one script.
import { existsSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { decode } from "@jridgewell/sourcemap-codec";
import * as esbuild from "esbuild";

const sdk = fileURLToPath(new URL("..", import.meta.url));
const defaultEntries = ["index.ts", "index.js", "src/index.ts", "src/index.js"];

/**
 * The script's value is the function that adapter.wat calls.
 * @param {string} folder
 * @returns {Promise<{script: string, inputs: string[], warnings: string[]}>}
 */
export async function bundle(folder) {
  const result = await esbuild
    .build({
      stdin: {
        // A dynamic import lets the runtime catch what the plugin's top level throws.
        contents: `import { start } from ${JSON.stringify(join(sdk, "src/runtime.ts"))};
          __onEvent = start(() => import(${JSON.stringify(entryOf(folder))}));`,
        resolveDir: folder,
      },
      absWorkingDir: folder,
      alias: { "@wasmbus/sdk": join(sdk, "src/index.ts") },
      bundle: true,
      format: "esm",
      target: "es2023",
      platform: "browser",
      conditions: ["worker", "module"],
      define: { "process.env.NODE_ENV": '"production"', "import.meta": "{}" },
      banner: { js: '(function (__native, __onEvent) { "use strict";' },
      outfile: "plugin.js",
      sourcemap: "external",
      sourcesContent: false,
      legalComments: "none",
      metafile: true,
      write: false,
      logLevel: "silent",
    })
    .catch(explain);

  const [map, code] = result.outputFiles.map((file) => file.text);
  const positions = JSON.stringify(positionsOf(JSON.parse(map), folder));
  return {
    script: `${code}\nfunction __positions() { return ${positions}; }\nreturn __onEvent; })`,
    inputs: Object.keys(result.metafile.inputs)
      .map((path) => resolve(folder, path))
      .filter((path) => existsSync(path)),
    warnings: await esbuild.formatMessages(result.warnings, { kind: "warning" }),
  };
}

/** @param {string} folder */
function entryOf(folder) {
  const { main } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8").replace(/^\uFEFF/, ""));
  const entry = [main ?? [], defaultEntries].flat().find((name) => existsSync(resolve(folder, name)));
  if (entry === undefined) {
    throw new Error(`no entry file: add ${main ?? "index.ts"}, or name one as "main" in package.json`);
  }
  return resolve(folder, entry);
}

/**
 * @param {esbuild.BuildFailure} failure
 * @returns {Promise<never>}
 */
async function explain(failure) {
  if (!failure.errors) throw failure;
  for (const error of failure.errors) {
    const name = /^Could not resolve "(.*)"$/.exec(error.text)?.[1];
    if (name === undefined) continue;
    // esbuild's own advice is about options that a plugin cannot set.
    const text = isBuiltin(name)
      ? "A plugin does not run in Node, so it cannot import Node's own modules."
      : "Check the path, or add the package with npm install.";
    error.notes = [{ text, location: null }];
  }
  throw new Error((await esbuild.formatMessages(failure.errors, { kind: "error" })).join(""));
}

/**
 * Boils a source map down to what src/stack.ts can search without decoding it all.
 * @param {{sources: string[], mappings: string}} map
 * @param {string} folder
 */
function positionsOf({ sources, mappings }, folder) {
  const ours = (/** @type {string} */ path) =>
    ["src", "node_modules"].some((name) => resolve(folder, path).startsWith(join(sdk, name) + sep));
  const files = sources.map((path) => (path === "<stdin>" || ours(path) ? "" : path));
  const rows = decode(mappings).map((segments) => {
    const row = [];
    let last = "";
    for (const [column, file, line = 0] of segments) {
      const place = file !== undefined && files[file] ? `${file},${line + 1}` : "";
      if (place !== last) row.push(`${column},${place}`);
      last = place;
    }
    return row.join(" ");
  });
  return { files, rows: rows.join(";") };
}
