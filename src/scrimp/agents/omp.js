// Loaded by `scrimp run omp`, which puts the constant `link` in front.
import { execFile } from "node:child_process";

export default function (pi) {
  // For side calls. Set here and not at the start, since its shell inherits whatever it was started with.
  process.env.ANTHROPIC_BASE_URL = link.url;
  // `registerProvider` misses a model chosen at start-up, and `setModel` would reset the thinking level.
  for (const event of ["session_start", "before_agent_start"]) pi.on(event, (_, { model }) => reroute(model));
  pi.on("session_start", () => restore(pi.pi.settings.getShellConfig().env));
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

// Its shell gets the user's own variables, and not those of the launch.
function restore(env) {
  for (const name of process.env.SCRIMP_RESTORE?.split(" ") ?? []) {
    const own = process.env[`SCRIMP_OWN_${name}`];
    // What oh-my-pi was started with can only be blanked.
    if (own === undefined && name === "ANTHROPIC_BASE_URL") delete env[name];
    else env[name] = own ?? "";
  }
}

function reroute(model) {
  const baseUrl = link.urls[model?.provider];
  if (baseUrl) Object.assign(model, { baseUrl, headers: { ...model.headers, ...link.headers } });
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
