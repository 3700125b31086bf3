"""A policy's document as a C header that includes nothing and calls nothing."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import Template

from controller.lab.export.names import ascii_names
from controller.lab.export.policy_document import Document

TEMPLATES = Path(__file__).parent
LINE_WIDTH = 100
GOAL_PARTS = ("fields", "start", "declarations", "sums", "kept")


def c_header(document: Document, name: str) -> str:
    """Every identifier in it begins with `name`."""
    has_tanh = any(layer["tanh"] for layer in document["layers"])
    text = Template((TEMPLATES / "policy.h.in").read_text()).substitute(
        origin=_comment(
            "The policy that {learner} had for the plant {plant} at {saved_at}, after "
            "{total_updates} updates. Written by adhdp, in policy format {format}.".format_map(
                document
            )
        ),
        meaning=_comment(f"{document.get('scope', '')} {document['meaning']}".lstrip()),
        constants="\n".join(_constants(document)),
        tanh=(TEMPLATES / "tanh.h.in").read_text() + "\n" if has_tanh else "",
        start=_body(f"p->memory[{i}] = {_real(v)};" for i, v in enumerate(document["start"])),
        declarations=_body(
            f"@name_real v{depth}[{len(layer['weights'])}];"
            for depth, layer in enumerate(document["layers"], 1)
        ),
        sums=_body(_sums(document)),
        limits=_body(_limits(document)),
        **_goal_parts(document),
        last=f"v{len(document['layers'])}",
    )
    return text.replace("@name", name).replace("@NAME", name.upper())


def _constants(document: Document) -> Iterator[str]:
    yield f"#define @NAME_RATE_HZ {_real(document['rate_hz'])}"
    for key in ("channels", "actions"):
        yield f"#define @NAME_{key.upper()} {len(document[key])}"
    yield f"#define @NAME_MEMORY {len(document['start'])}"
    for key, value in (document["rig"] or {}).items():
        if value is not None:
            yield f"#define @NAME_{key.upper()} {_real(value)}"

    yield "\n/* Each channel's place in a sample, its unit, and the size at which a trial fails. */"
    for index, (name, channel) in enumerate(_named(document["channels"])):
        yield f"#define @NAME_CHANNEL_{name} {index}"
        yield f'#define @NAME_UNIT_{name} "{_escaped(channel["unit"])}"'
        if channel["limit"] is not None:
            yield f"#define @NAME_FALL_{name} {_real(channel['limit'])}"

    if goal := document.get("goal"):
        yield "\n/* Each goal's place in policy.goal, which is in its channel's unit. */"
        yield f"#define @NAME_GOALS {len(goal['channels'])}"
        names = {channel["name"]: name for name, channel in _named(document["channels"])}
        for index, channel in enumerate(goal["channels"]):
            yield f"#define @NAME_GOAL_{names[channel]} {index}"

    yield "\n/* Each action's place, whether it is only ever +1 or -1, and its largest size. */"
    for index, (name, action) in enumerate(_named(document["actions"])):
        yield f"#define @NAME_ACTION_{name} {index}" + " /* the opponent's */" * action["maximises"]
        yield f"#define @NAME_BANG_BANG_{name} {action['bang_bang']:d}"
        if action["limit"] is not None:
            yield f"#define @NAME_LIMIT_{name} {_real(action['limit'])}"


def _sums(document: Document) -> Iterator[str]:
    """Written out term by term: most weights are zero, and a small chip has no RAM for tables."""
    size = len(document["start"])
    inputs = [
        *_elements("p->applied", len(document["actions"])),
        *_elements("p->memory", size),
        *_elements("sample", len(document["channels"])),
    ]
    for index, (carry, sense) in enumerate(zip(document["carry"], document["sense"], strict=True)):
        yield f"v0[{index}] = {_dot(carry + sense, inputs)};"
    for index, sense in enumerate(document.get("first_sense", ())):
        first = _dot(sense, inputs[-len(sense) :])
        yield f"if (!p->started) v0[{index}] = p->memory[{index}] + {first};"
    for depth, layer in enumerate(document["layers"], 1):
        inputs, size = _elements(f"v{depth - 1}", size), len(layer["weights"])
        for index, row in enumerate(layer["weights"]):
            total = f"@name_tanh({_dot(row, inputs)})" if layer["tanh"] else _dot(row, inputs)
            yield f"v{depth}[{index}] = {total};"


def _goal_parts(document: Document) -> dict[str, str]:
    """Each is empty for a policy with no goal."""
    parts: dict[str, list[str]] = {part: [] for part in GOAL_PARTS}
    goal = document.get("goal") or {"values": []}
    if count := len(goal["values"]):
        lags, last = goal["lags"], f"v{len(document['layers'])}"
        parts["fields"] = [
            "@name_real goal[@NAME_GOALS]; /* Set by @name_start. Change it at any time. */",
            f"@name_real shaped[@NAME_GOALS][{lags + 1}];",
        ]
        parts["declarations"] = [f"@name_real shaped[@NAME_GOALS][{lags + 1}];"]
        for at, value in enumerate(goal["values"]):
            parts["start"] += [
                f"p->goal[{at}] = {_real(value)};",
                f"for (i = 0; i <= {lags}; i++) p->shaped[{at}][i] = 0;",
            ]
            limits = ", ".join(_real(goal[key][at]) for key in ("reach", "top_step"))
            parts["sums"].append(
                f"@name_shape(shaped[{at}], p->shaped[{at}], p->goal[{at}], {limits});"
            )
            parts["kept"].append(
                f"for (i = 0; i <= {lags}; i++) p->shaped[{at}][i] = shaped[{at}][i];"
            )
        shaped = [f"shaped[{at}][{lags}]" for at in range(count)]
        parts["sums"] += [
            f"{last}[{at}] += {_dot(row, shaped)};" for at, row in enumerate(goal["feedforward"])
        ]
        asked, first = _elements(last, len(document["actions"])), len(document["start"]) - count
        parts["sums"] += [
            f"v0[{at}] += {_dot(row, asked)};" for at, row in enumerate(goal["recall"], first)
        ]
    shaping = Template((TEMPLATES / "goal.h.in").read_text())
    return {
        "shaping": shaping.substitute(lags=lags, share=_real(goal["lag_share"])) if count else "",
        **{f"goal_{name}": "".join(f"\n    {line}" for line in parts[name]) for name in parts},
    }


def _limits(document: Document) -> Iterator[str]:
    for index, (name, action) in enumerate(_named(document["actions"])):
        value, limit = f"action[{index}]", f"@NAME_LIMIT_{name}"
        if action["bang_bang"]:
            yield f"{value} = {value} >= 0 ? {_real(1)} : {_real(-1)};"
        elif action["limit"] is not None:
            yield f"if ({value} > {limit}) {value} = {limit};"
            yield f"if ({value} < -{limit}) {value} = -{limit};"


def _dot(weights: Sequence[float], inputs: Sequence[str]) -> str:
    terms = (f"{_real(w)} * {name}" for w, name in zip(weights, inputs, strict=True) if w)
    return "\n        + ".join(terms) or "0"


def _named(parts: Sequence[Document]) -> Iterator[tuple[str, Document]]:
    return zip(map(str.upper, ascii_names(part["name"] for part in parts)), parts, strict=True)


def _elements(array: str, size: int) -> list[str]:
    return [f"{array}[{index}]" for index in range(size)]


def _real(value: float) -> str:
    return f"@NAME_R({float(value)!r})"


def _body(lines: Iterator[str]) -> str:
    return "\n".join(f"    {line}" for line in lines)


def _escaped(text: str) -> str:
    """For a string. Octal escapes leave no way to end it, or to form a trigraph."""
    escaped = re.sub(rb"[^\w /^.%()+-]", lambda byte: b"\\%03o" % byte[0][0], text.encode())
    return escaped.decode()


def _comment(text: str) -> str:
    harmless = re.sub(r"[^\w .,:;'()*+-]", "_", text, flags=re.ASCII)
    return textwrap.fill(harmless, LINE_WIDTH, initial_indent=" * ", subsequent_indent=" * ")
