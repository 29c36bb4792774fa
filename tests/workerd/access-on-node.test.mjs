import { scratchFile, scratchFolder } from "../support/paths.mjs";
import { serve } from "../support/processes.mjs";
import { testAccess } from "./access.mjs";

testAccess(async ({ variables, limits, state = scratchFolder(), exposed }) => {
  const config = scratchFile("config.json", JSON.stringify({ limits }));
  const host = exposed ? "0.0.0.0" : "127.0.0.1";
  const { url, stop } = await serve(["--host", host, "--state", state, "--config", config], { env: variables });
  return { url: url.replace(host, "127.0.0.1"), stop, kill: () => stop("SIGKILL") };
});
