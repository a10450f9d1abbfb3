"""Runs the manual's examples: `python` blocks in one script a page, and the `fastbid` lines of `sh` blocks.

A block that starts with `# file: NAME` is written to that file. `bash` blocks are too slow or need other machines.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def steps(page):
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if named := re.match(r"# file: (\S+)", text):
            yield f"open({named[1]!r}, 'w', encoding='utf-8').write({text!r})"
        elif language == "python":
            yield text
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                if line.startswith("fastbid "):
                    command = f"{shlex.quote(sys.executable)} -m {line}"
                    yield f"__import__('subprocess').run({command!r}, shell=True, check=True)"


@pytest.mark.parametrize("page", [page for page in PAGES if any(steps(page))], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "examples.py").write_text("\n".join(steps(page)), encoding="utf-8")
    environment = os.environ | {"MPLBACKEND": "Agg"}
    done = subprocess.run(
        [sys.executable, "examples.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
