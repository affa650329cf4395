// The OpenCode plugin.
import { onlyText, report } from "./link.mjs";

const EXPAND = "scrimp_expand";
const BY_A_SCRIPT = /\/\d+$/; // the id of a call in code mode, whose output feeds a program

export const connect = (link) => async ({ client, directory }) => {
  const sessions = new Map(); // what each one's latest prompt said of it
  let settings = {};
  const hooks = { ...link.hooks, tool_call: link.hooks.prompt }; // the same command: both wait for the daemon
  const send = (id, event) => report({ hooks }, { session: id, folder: directory, ...sessions.get(id), ...event });
  await send("", { kind: "session_start" });

  return {
    async config(config) {
      settings = config;
      config.mcp = { scrimp: { type: "local", command: [...link.scrimp, "mcp", "--home", link.home] }, ...config.mcp };
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      sessions.set(sessionID, { model: message.model?.modelID, expand_tool: canExpand(settings, message) ? EXPAND : "" });
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      await send(sessionID, { kind: "prompt", text: typed.map((part) => part.text).join("\n") });
    },

    async "tool.execute.before"({ sessionID, callID, tool }, { args }) {
      if (tool !== "bash") return;
      const { block, ask } = await send(sessionID, { kind: "tool_call", call_id: callID, tool, arguments: args });
      // A plugin can refuse a call, but cannot put a question to the user.
      if (block || ask) throw new Error(block ?? `${ask}. It was not run. If it is meant, ask the user to run it.`);
    },

    async "tool.execute.after"({ sessionID, callID, tool, args }, result) {
      if (!result || BY_A_SCRIPT.test(callID)) return;
      // An MCP tool's result is still in blocks here.
      const [holder, key] = typeof result.output === "string" ? [result, "output"] : [onlyText(result.content) ?? {}, "text"];
      const { shown } = await send(sessionID, {
        kind: "tool_result",
        call_id: callID,
        tool,
        arguments: args,
        text: holder[key],
        is_error: Boolean(result.metadata?.exit || result.isError),
        ...((await isConnected(client)) ? {} : { expand_tool: "" }),
      });
      if (shown) holder[key] = shown;
    },
  };
};

// The server may have failed to start, or the user may have switched it off since.
async function isConnected(client) {
  try {
    return (await client.mcp.status()).data.scrimp.status === "connected";
  } catch {
    return false;
  }
}

// Only the built-in agents that are offered every tool, and only while no setting may take ours away.
function canExpand(settings, { agent, tools }) {
  const denies = (rules) =>
    rules === "deny" || Object.entries(rules ?? {}).some(([name, rule]) => (rule === false || (rule?.["*"] ?? rule) === "deny") && covers(name));
  const scopes = [settings, settings.agent?.[agent] ?? {}, { tools }];
  const isDenied = scopes.some(({ permission, tools }) => denies(permission) || denies(tools));
  return ["build", "plan", "general"].includes(agent) && !isDenied;
}

const covers = (pattern) => (/[*?]/.test(pattern) ? EXPAND.startsWith(pattern.split(/[*?]/)[0]) : pattern === EXPAND);
