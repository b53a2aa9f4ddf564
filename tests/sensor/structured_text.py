"""A small interpreter for IEC 61131-3 Structured Text: enough to run one function block."""

import math
import re

FUNCTIONS = {
    "ABS": abs,
    "EXP": math.exp,
    "LN": math.log,
    "MIN": min,
    "MAX": max,
    "LIMIT": lambda low, value, high: min(max(value, low), high),
    "SEL": lambda choice, if_false, if_true: if_true if choice else if_false,
    "DINT_TO_LREAL": float,
    "TRUE": True,
    "FALSE": False,
}
OPERATORS = {"AND": "and", "OR": "or", "NOT": "not", "MOD": "%", "<>": "!=", "=": "=="}
IDENTIFIER = r"[A-Za-z](?:_?[A-Za-z0-9])*"
DECLARATION = re.compile(r"(.+?) : (?:ARRAY\[(\d+)\.\.(\d+)\] OF )?(\w+)(?: := (.+))?")
STATEMENT = re.compile(
    r"\s*(?:(IF|ELSIF) (.+?) THEN|(ELSE)\b|FOR (\w+) := (.+?) TO (.+?) DO|(END_IF|END_FOR);"
    r"|([\w\[\]]+) := (.+?);)"
)


def expression(text):
    return re.sub(r"\w+|<>|<=|>=|=", lambda word: OPERATORS.get(word[0], word[0]), text)


class FunctionBlock:
    def __init__(self, source):
        text = " ".join(re.sub(r"\(\*.*?\*\)", " ", source, flags=re.DOTALL).split())
        parts = re.fullmatch(
            rf"FUNCTION_BLOCK {IDENTIFIER} (.* END_VAR)(.*) END_FUNCTION_BLOCK", text
        )
        self.variables, self.inputs = dict(FUNCTIONS), []
        for kind, lines in re.findall(
            r"\bVAR(_INPUT|_OUTPUT| CONSTANT| RETAIN|) (.*?)\bEND_VAR", parts[1]
        ):
            names = [name for line in lines.split(";")[:-1] for name in self.declare(line.strip())]
            self.inputs += names if kind == "_INPUT" else []
        self.body = compile(self.translate(parts[2]), "block", "exec")

    def declare(self, line):
        names, first, last, kind, initial = DECLARATION.fullmatch(line).groups()
        zero = {"LREAL": 0.0, "DINT": 0, "INT": 0, "BOOL": False}[kind]
        for name in names.split(", "):
            assert re.fullmatch(IDENTIFIER, name)
            assert name.upper() not in map(str.upper, self.variables)
            value = eval(initial, dict(FUNCTIONS)) if initial else zero
            if first:
                places = range(int(first), int(last) + 1)
                value = dict(zip(places, value if initial else [zero] * len(places), strict=True))
            self.variables[name] = value
            yield name

    def translate(self, body):
        lines, depth, place = [], 0, 0
        while place < len(body):
            found = STATEMENT.match(body, place)
            branch, test, otherwise, counter, first, last, end, name, value = found.groups()
            depth -= bool(end or otherwise or branch == "ELSIF")
            if branch:
                line = f"{'if' if branch == 'IF' else 'elif'} {expression(test)}:"
            elif counter:
                line = f"for {counter} in range({first}, {last} + 1):"
            else:
                line = f"{name} = {expression(value)}" if name else "else:" if otherwise else ""
            lines.append("    " * depth + line)
            depth, place = depth + line.endswith(":"), found.end()
        return "\n".join(lines)

    def __call__(self, **inputs):
        assert set(inputs) <= set(self.inputs)
        self.variables.update(inputs)
        exec(self.body, self.variables)
        return self.variables["Estimate"], self.variables["Status"]
