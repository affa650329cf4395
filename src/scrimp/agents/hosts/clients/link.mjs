// What both clients share. `link` is written by `scrimp setup`; events and replies are those of core/hooks.py.
import { execFile } from "node:child_process";

const TIMEOUT_MS = 15_000; // the shim gives up sooner

function run([program, ...words], input, options) {
  return new Promise((resolve, reject) => {
    const child = execFile(program, words, { maxBuffer: Infinity, ...options }, (error, stdout, stderr) =>
      error ? reject(Object.assign(new Error(stderr.trim() || error.message), { stdout })) : resolve(stdout),
    );
    child.stdin.on("error", () => {}); // the callback reports it
    child.stdin.end(input);
  });
}

export const UNCHECKED = { ask: "scrimp's guard could not check this call; if that happens again, run `scrimp doctor`" };

// Never throws. With no reply the host carries on as it was, but a tool call needs the user's word.
export async function report(link, event) {
  try {
    const command = link.hooks[event.kind];
    return command ? JSON.parse((await run(command, JSON.stringify(event), { timeout: TIMEOUT_MS })) || "{}") : {};
  } catch {
    return event.kind === "tool_call" ? UNCHECKED : {};
  }
}

export function scrimp(link, command, words = [], signal = undefined) {
  return run([...link.scrimp, command, `--home=${link.home}`, ...words], "", { signal });
}

// The one text among a result's blocks. A result with several is left alone.
export function onlyText(blocks) {
  const texts = Array.isArray(blocks) ? blocks.filter((block) => block?.type === "text") : [];
  return texts.length === 1 ? texts[0] : undefined;
}
