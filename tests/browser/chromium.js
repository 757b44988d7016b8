// Starts the Chromium that is on PATH, or the one that $CHROMIUM names.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";

export function launchChromium() {
  const folders = process.env.PATH.split(":");
  const executablePath =
    process.env.CHROMIUM ?? folders.map((folder) => join(folder, "chromium")).find(existsSync);
  if (!executablePath) throw new Error("chromium is not on PATH; install it, or set CHROMIUM");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
