// Loaded by `scrimp run omp`, which puts the constant `link` in front.
import { execFile } from "node:child_process";

export default function (pi) {
  for (const [name, provider] of Object.entries(link.providers)) pi.registerProvider(name, provider);
  if (!link.expand) return;
  pi.registerTool({
    name: "mcp__scrimp__expand",
    label: "scrimp expand",
    description: "Return the exact original of a shortened tool result.",
    loadMode: "essential",
    approval: "read",
    parameters: {
      type: "object",
      properties: {
        ref: { type: "string", description: "REF, or REF:FIRST-LAST for some of its lines" },
        grep: { type: "string", description: "Return only the lines that match" },
      },
      required: ["ref"],
    },
    execute: async (_id, { ref, grep }, signal) => ({ content: [{ type: "text", text: await expand(ref, grep, signal) }] }),
  });
}

function expand(ref, grep, signal) {
  const [command, ...fixed] = link.expand;
  const words = [...fixed, ...(grep ? [`--grep=${grep}`] : []), "--", ref];
  return new Promise((resolve, reject) => {
    execFile(command, words, { signal, maxBuffer: Infinity }, (error, stdout, stderr) =>
      error && stderr ? reject(new Error(stderr.trim())) : resolve(stdout || "No line matches."),
    );
  });
}
