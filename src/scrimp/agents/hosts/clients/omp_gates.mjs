// The gates' side of the oh-my-pi extension.
import { UNCHECKED } from "./link.mjs";

const GATED_TOOLS = ["bash", "task"];
const BY_A_SCRIPT = /^(js|prelude)-/; // the id of a call from `eval`
const JUDGE = "scrimp"; // the provider's name, and its model's

export function addGates(pi, send) {
  pi.on("tool_call", async (event, context) => {
    if (!GATED_TOOLS.includes(event.toolName)) return;
    const reply = await send(context, {
      kind: "tool_call",
      call_id: event.toolCallId,
      tool: event.toolName,
      arguments: event.input,
      is_scripted: BY_A_SCRIPT.test(event.toolCallId),
    }).catch(() => UNCHECKED);
    if (reply.block) return { block: true, reason: reply.block };
    if (reply.ask && !(context.hasUI && (await context.ui.confirm(reply.ask, event.input.command))))
      return { block: true, reason: `${reply.ask}. The user has not confirmed it, so it was not run.` };
    if (reply.arguments) return { input: reply.arguments };
  });

  // A message of their own would cost a step, so the facts wait for the next prompt or result.
  let facts;
  pi.on("session_compact", async (_event, context) => {
    facts = (await send(context, { kind: "compaction" })).context;
  });
  pi.on("session_switch", () => void (facts = undefined));

  let continuation;
  pi.on("session_stop", async (event, context) => {
    const text = event.last_assistant_message?.content?.findLast?.((part) => part.type === "text")?.text;
    const { block } = await send(context, { kind: "stop", text, is_continued: event.stop_hook_active });
    continuation = block;
    if (block) return { continue: true, additionalContext: block };
  });

  return {
    // It comes back as a prompt, but opens no turn.
    isContinuation: (prompt) => Boolean(continuation) && prompt.includes(continuation),
    adviceWith(reply) {
      const words = [facts, reply.context].filter(Boolean).join("\n");
      facts = undefined;
      return words;
    },
  };
}

// The role is held in memory, for this process alone: the user's files keep their own, and their key is not sent.
export function judgeRole(pi) {
  let held = "";
  let theirs;
  return (context, url = "", token = "unused") => {
    if (url === held || !Bun.semver.satisfies(pi.pi.VERSION, ">=18.2.7")) return;
    const { settings } = pi.pi;
    if (!held) theirs = settings.getModelRole("judge");
    if (url) context.modelRegistry.registerProvider(JUDGE, provider(url, token));
    else context.modelRegistry.unregisterProvider(JUDGE);
    settings.overrideModelRoles({ judge: url ? `${JUDGE}/${JUDGE}` : theirs });
    held = url;
  };
}

function provider(baseUrl, apiKey) {
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const model = { id: JUDGE, name: "scrimp's judge", reasoning: false, input: ["text"], cost, contextWindow: 32_000, maxTokens: 1 };
  return { baseUrl, api: "typesafe", apiKey, models: [model] };
}
