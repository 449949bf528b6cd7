"""The `tenon` command, with the plugins of installed wheels."""

import os
import signal
import sys

from tenon._packages import search_path
from tenon._paths import PREFIX
from tenon._runtime import import_packages


def main() -> None:
    packages = import_packages()
    for package in packages:
        if package.error:
            print(f"tenon: warning: {package.complaint}", file=sys.stderr, flush=True)
    if path := search_path(os.environ.get("TENON_PLUGIN_PATH", ""), packages):
        os.environ["TENON_PLUGIN_PATH"] = path
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and so would the command.
    command = str(PREFIX / "bin/tenon")
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()
