// Loaded by `scrimp run opencode`. Its shell gets the user's own variables, and not those of the launch.
export default async () => ({
  async "shell.env"(_, { env }) {
    for (const name of process.env.SCRIMP_RESTORE?.split(" ") ?? []) {
      env[name] ??= process.env[`SCRIMP_OWN_${name}`];
    }
  },
});
