"""Writes the man pages and the bash completion from the programs' --help, which their tables of options produce.

usage: generate.py BIN_FOLDER OUTPUT_FOLDER
"""
import re
import subprocess
import sys
from pathlib import Path
from typing import Dict, List, NamedTuple

PURPOSES = {
    "jsirun": "profile an MPI, threaded or serial program",
    "jsireport": "report on a job that ran under jsirun",
    "jsiread": "write a measurement's records as text",
}
# `  -o, --output FILE   Help.`, or `  --out DIR  (VARIABLE; default X)` with the help on the next line.
OPTION = re.compile(r"^  (?:(-\w), )?(--[\w-]+)(?: ([A-Z/@]+))?"
                    r"(?:  \((\w+); default (.*)\))?(?:\n {6}| +)(\S.*)$", re.M)
COMMAND = re.compile(r"^  ([a-z]+) +([A-Z].*)$", re.M)
CHOICES = re.compile(r"(?:: |=)((?:\w+, )+\w+ or \w+)\b")


class Option(NamedTuple):
    short: str
    flag: str
    value: str
    variable: str
    default: str
    help: str

    def spellings(self) -> List[str]:
        short = [self.short] if self.short else re.findall(r"\(also (-\w)\)", self.help)
        negated = [f"--no-{self.flag[2:]}"] if self.variable and not self.value else []
        return [*short, self.flag, *negated]


def ask(program: Path, *arguments: str) -> str:
    return subprocess.run([str(program), *arguments], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def options_in(text: str) -> List[Option]:
    return [Option(*fields) for fields in OPTION.findall(text)]


def roff(text: str) -> str:
    return re.sub(r"^(?=[.'])", r"\\&", text.replace("\\", r"\e").replace("-", r"\-"), flags=re.M)


def option_entries(options: List[Option]) -> List[str]:
    lines = []
    for option in options:
        flags = ", ".join(rf"\fB{roff(flag)}\fR" for flag in option.spellings())
        lines += [".TP", flags + (rf" \fI{option.value}\fR" if option.value else ""), roff(option.help)]
        if option.variable:
            lines.append(rf"Default: {roff(option.default)}. Variable: \fB{option.variable}\fR.")
    return lines


def prose_of(text: str) -> Dict[str, List[str]]:
    """Sorts the paragraphs that list no options or commands into sections."""
    sections: Dict[str, List[str]] = {"SYNOPSIS": [], "DESCRIPTION": [], "EXIT STATUS": []}
    for paragraph in text.strip().split("\n\n"):
        if re.search(r"^  -|^Commands:", paragraph, re.M):
            continue
        if paragraph.startswith(("Usage: ", "  ")):
            sections["SYNOPSIS"] += [".nf", roff(re.sub(r"^(Usage: |  )", "", paragraph, flags=re.M)), ".fi"]
        else:
            name = "EXIT STATUS" if re.search(r"\b[Ee]xit", paragraph) else "DESCRIPTION"
            sections[name] += [".PP"] * bool(sections[name]) + [roff(paragraph.replace("Exit status: ", ""))]
    return sections


class Program:
    def __init__(self, path: Path) -> None:
        self.name = path.name
        self.version = ask(path, "--version").strip()
        self.help = ask(path, "--help")
        self.options = options_in(self.help)
        self.commands = dict(COMMAND.findall(self.help))
        self.command_help = {command: ask(path, command, "--help") for command in self.commands}

    def own_options(self, command: str) -> List[Option]:
        return [option for option in options_in(self.command_help[command]) if option not in self.options]

    def man_page(self) -> str:
        prose = prose_of(self.help)
        commands = []
        for command, purpose in self.commands.items():
            usage = self.command_help[command].splitlines()[0].replace(f"Usage: {self.name} ", "")
            commands += [f".SS {roff(usage)}", roff(purpose), *option_entries(self.own_options(command))]
        others = ", ".join(rf"\fB{name}\fR(1)" for name in PURPOSES if name != self.name)
        sections = {"NAME": [rf"{self.name} \- {PURPOSES[self.name]}"], "SYNOPSIS": prose["SYNOPSIS"],
                    "DESCRIPTION": prose["DESCRIPTION"], "COMMANDS": commands, "OPTIONS": option_entries(self.options),
                    "EXIT STATUS": prose["EXIT STATUS"],
                    "SEE ALSO": [f"{others}, and the manual in share/doc/jsi of the installation."]}
        body = "".join(f".SH {name}\n" + "\n".join(lines) + "\n" for name, lines in sections.items() if lines)
        return f'.TH {self.name.upper()} 1 "" "{self.version}" "JSI"\n.nh\n.ad l\n{body}'

    def completion(self, template: str) -> str:
        def entries(options: List[Option]) -> str:
            return " ".join(spelling + value_kind(option) for option in options for spelling in option.spellings())

        def formats(command: str) -> str:
            purpose = self.commands[command]
            return f" --format={choices_in(purpose)}" if "--format=" in purpose else ""

        own = " ".join(f"[{command}]='{entries(self.own_options(command))}{formats(command)}'"
                       for command in self.commands)
        parts = {"PROGRAM": self.name, "OPTIONS": f"{entries(self.options)} --help --version", "COMMANDS": own}
        return re.sub(r"@([A-Z]+)@", lambda found: parts[found[1]], template)


def choices_in(text: str) -> str:
    found = CHOICES.search(text)
    return re.sub(r", | or ", ",", found[1]) if found else ""


def value_kind(option: Option) -> str:
    """What completion.bash expects after an option's name."""
    if not option.value:
        return ""
    if option.value in ("DIR", "DIRS", "FILE", "PATH"):
        return "=/"
    return "=" + choices_in(option.help)


def main() -> None:
    programs, output = map(Path, sys.argv[1:])
    template = Path(__file__).with_name("completion.bash").read_text(encoding="utf-8")
    output.mkdir(parents=True, exist_ok=True)
    for name in PURPOSES:
        program = Program(programs / name)
        (output / f"{name}.1").write_text(program.man_page(), encoding="utf-8")
        (output / name).write_text(program.completion(template), encoding="utf-8")


if __name__ == "__main__":
    main()
