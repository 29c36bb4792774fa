// The client that the conformance suite starts, for all scenarios at once. It hands its own to the test's process,
// where belljar is loaded only once.
import { connect } from "node:net";

const { MCP_CONFORMANCE_SCENARIO: name, MCP_CONFORMANCE_CONTEXT: context = "{}", PLAYER_PORT } = process.env;
const scenario = JSON.stringify({ name, url: process.argv.at(-1), context: JSON.parse(context) });
connect(PLAYER_PORT, "127.0.0.1").end(scenario).pipe(process.stdout);
