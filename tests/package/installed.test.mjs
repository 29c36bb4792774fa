// The package as a user gets it. These share a process, and so one install.
import "./contents.mjs";
import "./cli.mjs";
import "./node.mjs";
import "./types.mjs";
import "./vite.mjs";
import "./example-worker.mjs";
import "./worker.mjs";
