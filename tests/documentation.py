"""Extract and run the examples in the manual."""

import re
import shlex
import subprocess
import sys

from helpers import ROOT


def get_section(location):
    """Return the text of `PAGE`, or of `PAGE#TITLE`, a section of the second level."""
    page, _, title = location.partition("#")
    text = (ROOT / page).read_text()
    return text.split(f"\n## {title}\n")[1].split("\n## ")[0] if title else text


def get_code_blocks(location, language):
    blocks = re.findall(rf"```{language}\n(.*?)```", get_section(location), re.DOTALL)
    assert blocks
    return blocks


def run_commands(cli, location):
    """Run the shell examples, and return their output. Only `# exit 1` marks a failure."""
    outputs = []
    for line in "".join(get_code_blocks(location, "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "rulepress":
            result = cli(*arguments)
            assert result.code == line.endswith("# exit 1"), (line, result)
            outputs.append(result.out + result.err)
        elif program == "python":
            subprocess.run([sys.executable, *arguments], check=True)
        else:
            subprocess.run(line, shell=True, check=True)
    return "".join(outputs)
