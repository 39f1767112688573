"""Runs the `console` blocks of a page, and compares what they print with what the page shows.

usage: run_transcript.py PAGE [NAME=VALUE...]
White space is ignored, and `...` stands for any text.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

page = Path(sys.argv[1]).read_text()
environment = os.environ | dict(setting.split("=", 1) for setting in sys.argv[2:])
transcript = "".join(re.findall(r"^```console\n(.*?)^```", page, re.M | re.S))
# A command goes on while its lines are indented.
steps = re.findall(r"^\$ (.*\n(?:  .*\n)*)((?:(?!\$ ).*\n)*)", transcript, re.M)
if not steps:
    sys.exit("the page has no commands")
for command, shown in steps:
    printed = subprocess.run(
        ["bash", "-c", command],
        env=environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ).stdout
    pattern = ".*".join(re.escape(part) for part in "".join(shown.split()).split("..."))
    if not re.fullmatch(pattern, "".join(printed.split())):
        sys.exit(f"$ {command}printed\n{printed}\nbut the page shows\n{shown}")
