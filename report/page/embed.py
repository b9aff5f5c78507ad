"""Joins the page's files into one text, and writes it as the C definitions for template.h.

usage: embed.py OUTPUT.c [D3.js LICENCE MODULE.js...]
"""
import re
import sys
from pathlib import Path
from typing import List

FOLDER = Path(__file__).parent


def read(path: Path) -> str:
    text = path.read_text(encoding="utf-8")
    if re.search(r"</script|</style|<!--|-->\s*$", text, re.IGNORECASE):
        sys.exit(f"{path} holds text that would end its element in the page")
    return text


def joined(modules: List[Path]) -> str:
    """One module in place of several, since the page can load none."""
    text = "\n".join(read(module) for module in modules)
    return re.sub(r"^import [^;]*;\n|^export ", "", text, flags=re.MULTILINE)


def page(d3: Path, licence: Path, *modules: Path) -> str:
    parts = {"style": read(FOLDER / "page.css"), "d3": read(d3), "script": joined(list(modules)),
             "licence": read(licence).replace("&", "&amp;").replace("<", "&lt;"), "data": "\0"}
    return re.sub(r"\{\{(\w+)\}\}", lambda found: parts[found[1]], (FOLDER / "page.html").read_text(encoding="utf-8"))


def definition(name: str, text: str) -> str:
    escaped = "".join(chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
                      for byte in text.encode())
    return f'const char {name}[] = "{escaped}";\n'


def main() -> None:
    output, *inputs = map(Path, sys.argv[1:])
    head, _, tail = (page(*inputs) if inputs else "").partition("\0")
    output.write_text(definition("jsi_page_head", head) + definition("jsi_page_tail", tail))


if __name__ == "__main__":
    main()
