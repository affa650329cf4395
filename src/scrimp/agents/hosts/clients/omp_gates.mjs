// The gates' side of the oh-my-pi extension.
const GATED_TOOLS = ["bash", "task"];
const JUDGE = "scrimp"; // the provider's name, and its model's

// Text for the model, which the user's transcript does not show.
export const aside = (content) => ({ customType: "scrimp", content, display: false });

export function addGates(pi, send, isScripted) {
  pi.on("tool_call", async (event, context) => {
    if (!GATED_TOOLS.includes(event.toolName)) return;
    const reply = await send(context, {
      kind: "tool_call",
      call_id: event.toolCallId,
      tool: event.toolName,
      arguments: event.input,
      is_scripted: isScripted(event),
    });
    if (reply.block) return { block: true, reason: reply.block };
    if (reply.ask && !(context.hasUI && (await context.ui.confirm(reply.ask, event.input.command))))
      return { block: true, reason: `${reply.ask}. The user has not confirmed it, so it was not run.` };
    if (reply.arguments) return { input: reply.arguments };
  });

  pi.on("session_compact", async (_event, context) => {
    const { context: facts } = await send(context, { kind: "compaction" });
    if (facts) pi.sendMessage(aside(facts));
  });

  pi.on("session_stop", async (event, context) => {
    const text = event.last_assistant_message?.content?.findLast?.((part) => part.type === "text")?.text;
    const { block } = await send(context, { kind: "stop", text, is_continued: event.stop_hook_active });
    if (block) return { continue: true, additionalContext: block };
  });
}

// The role is held in memory, for this process alone: the user's files keep their own, and their key is not sent.
export function judgeRole(pi) {
  let held = "";
  let theirs;
  return (context, url = "") => {
    if (url === held || !Bun.semver.satisfies(pi.pi.VERSION, ">=18.2.4")) return;
    const { settings } = pi.pi;
    if (!held) theirs = settings.getModelRole("judge");
    if (url) context.modelRegistry.registerProvider(JUDGE, provider(url));
    else context.modelRegistry.unregisterProvider(JUDGE);
    settings.overrideModelRoles({ judge: url ? `${JUDGE}/${JUDGE}` : theirs });
    held = url;
  };
}

function provider(baseUrl) {
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const model = { id: JUDGE, name: "scrimp's judge", reasoning: false, input: ["text"], cost, contextWindow: 32_000, maxTokens: 1 };
  return { baseUrl, api: "typesafe", apiKey: "unused", models: [model] };
}
