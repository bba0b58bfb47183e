"""Finding a browser: Chromium on PATH, else Playwright's, else Debian's package when root."""

import os
import shutil
import subprocess
import sys


def executable():
    """None stands for Playwright's own."""
    if found := shutil.which("chromium") or shutil.which("chromium-browser"):
        return found
    if subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=False).returncode == 0:
        return None
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "install", "-y", "-qq", "chromium"], check=True)
        return shutil.which("chromium")
    raise RuntimeError("No browser could be fetched. Install Chromium and put it on PATH.")


def launch(playwright):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    return playwright.chromium.launch(executable_path=executable(), args=quiet)
