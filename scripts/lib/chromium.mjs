// Finding, installing and starting the browser that the tests run in.
import { resolve } from "node:path";
import { findOnPath, installWithApt, isExecutable, isRoot, isWindows } from "./install.mjs";
import { outputOf, ScriptError } from "./run.mjs";

const BROWSER_NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"];
const BROWSERS_OFF_PATH = [
  "/Applications/Chromium.app/Contents/MacOS/Chromium",
  "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
  "C:\\Program Files\\Google\\Chrome\\Application\\chrome.exe",
];
const INSTALL_COMMANDS = {
  darwin: "brew install --cask google-chrome chromedriver",
  win32: "winget install Google.Chrome Chromium.ChromeDriver",
  linux: "sudo apt-get install chromium chromium-driver",
};

/** Flags that keep a test's browser off the network. Chromium refuses to start as root with its sandbox on. */
export const chromiumFlags = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-gpu",
  "--disable-quic",
  "--disable-sync",
  "--no-first-run",
  ...(isRoot ? ["--no-sandbox"] : []),
];

/** Returns the absolute paths `{ CHROMIUM, CHROMEDRIVER }`. */
export async function ensureChromium(env) {
  const found =
    findChromium(env) ?? ((await installWithApt(["chromium", "chromium-driver"], env)) && findChromium(env));
  if (found) return found;
  const command = INSTALL_COMMANDS[process.platform] ?? INSTALL_COMMANDS.linux;
  throw new ScriptError(
    `The tests need Chromium and chromedriver. Run \`${command}\`, or set CHROMIUM and CHROMEDRIVER to their paths.`,
  );
}

function findChromium(env) {
  const chosenBrowser = fromSetting("CHROMIUM", env);
  const driver = fromSetting("CHROMEDRIVER", env) ?? findOnPath("chromedriver", env);
  if (!driver) return undefined;
  const browser = chosenBrowser ?? browserFor(driver, env);
  return browser && { CHROMIUM: browser, CHROMEDRIVER: driver };
}

/** A driver works only with a browser of its own major version, so among several prefer that one. */
function browserFor(driver, env) {
  const browsers = [...BROWSER_NAMES.map((name) => findOnPath(name, env)), ...BROWSERS_OFF_PATH].filter(isExecutable);
  // On Windows, asking Chrome for its version opens a window.
  if (browsers.length < 2 || isWindows) return browsers[0];
  const majorVersion = (program) => /(\d+)\./.exec(outputOf(program, ["--version"], { env }) ?? "")?.[1];
  const wanted = majorVersion(driver);
  return browsers.find((browser) => majorVersion(browser) === wanted) ?? browsers[0];
}

function fromSetting(name, env) {
  const value = env[name];
  if (!value) return undefined;
  const path = findOnPath(value, env) ?? resolve(value);
  if (!isExecutable(path)) throw new ScriptError(`${name} is set to ${value}, which is not a program.`);
  return path;
}
