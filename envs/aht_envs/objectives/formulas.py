"""The text of an LTLf or pure-past formula, read into its subformulas."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from aht_envs.errors import UserError
from aht_envs.names import resolve
from aht_envs.settings import at_most

FUTURE = ("X", "WX", "U", "R", "F", "G")
PAST = ("Y", "S", "O", "H")
MAX_LENGTH = 2000
MAX_SUBFORMULAS = 200
MAX_PROPOSITIONS = 12

# From the loosest binding to the tightest. Operators may be run together, as in `GF a`.
_GRAMMAR = r"""
?iff: implies | iff IFF implies -> infix
?implies: either | either IMPLIES implies -> infix
?either: both | either OR both -> infix
?both: until | both AND until -> infix
?until: unary | unary BINARY until -> infix
?unary: (NOT | UNARY) unary -> prefix | NAME -> word | "(" iff ")"
IFF: "<->"
IMPLIES: "->"
OR: /\|\|?/
AND: /&&?/
NOT: "!" | "~"
BINARY.2: /[URS]\b/
UNARY.2: /(WX|[XFGYOH])(?=(WX|[XFGYOH])*\b)/
NAME: /(?!([URS]|(WX|[XFGYOH])+)\b)[^\W\d]\w*/
%ignore /[\s\ufeff]+/
"""
_SPELLINGS = {"&&": "&", "||": "|", "~": "!"}


class Node(NamedTuple):
    """One subformula."""

    operator: str
    """Its symbol; or "true", "false" or "atom"."""
    operands: tuple[int, ...] = ()
    """Places in the list of subformulas, all earlier than its own."""
    name: str = ""


class Formula(NamedTuple):
    nodes: tuple[Node, ...]
    """Each distinct subformula after its operands. The last is the whole."""

    @property
    def propositions(self) -> tuple[str, ...]:
        return tuple(sorted(node.name for node in self.nodes if node.operator == "atom"))

    @property
    def is_past(self) -> bool:
        return any(node.operator in PAST for node in self.nodes)


def parse(text: str, known: Sequence[str] | None = None) -> Formula:
    """Read a formula. If the `known` propositions are given, it may use no others."""
    at_most(MAX_LENGTH, "The characters of a formula", len(text))
    nodes: dict[Node, int] = {}
    places: dict[int, int] = {}
    first_use: dict[bool, Any] = {}
    for tree in _tree(text).iter_subtrees():  # Operands come first, and nothing recurses.
        token = tree.children[1 if tree.data == "infix" else 0]
        operands = tuple(places[id(child)] for child in tree.children if child is not token)
        node = (
            Node(_SPELLINGS.get(token, str(token)), operands)
            if operands
            else _word(token, text, known)
        )
        places[id(tree)] = nodes.setdefault(node, len(nodes))
        if node.operator in FUTURE + PAST:
            first_use.setdefault(node.operator in PAST, token)
    if len(first_use) == 2:
        future, past = (f"{t} at position {t.start_pos + 1}" for _, t in sorted(first_use.items()))
        raise UserError(
            f"The formula {quoted(text)} mixes future ({future}) with past ({past}), "
            "but must be all one or all the other."
        )
    formula = Formula(tuple(nodes))
    at_most(MAX_PROPOSITIONS, f"The propositions in {quoted(text)}", len(formula.propositions))
    at_most(MAX_SUBFORMULAS, f"The distinct subformulas of {quoted(text)}", len(nodes))
    return formula


def quoted(text: str) -> str:
    """A formula as messages show it."""
    return repr(text if len(text) <= 120 else f"{text[:119]}…")


def _word(token: Any, text: str, known: Sequence[str] | None) -> Node:
    if token.lower() in ("true", "false"):
        return Node(token.lower())
    if known is None or token in known:
        return Node("atom", name=str(token))
    try:
        return Node("atom", name=resolve("proposition", token, known))
    except UserError as error:
        raise UserError(f"In {quoted(text)} at position {token.start_pos + 1}: {error}") from None


def _tree(text: str) -> Any:
    from lark import UnexpectedInput, UnexpectedToken

    try:
        return _parser().parse(text)
    except UnexpectedInput as error:
        at = error.pos_in_stream or 0
        if not isinstance(error, UnexpectedToken):
            problem = f"{text[at]!r} does not belong there"
        elif error.token.type == "$END":
            at, problem = len(text), "it ends too soon"
        else:
            problem = f"{str(error.token)!r} does not belong there"
        raise UserError(
            f"The formula {quoted(text)} is malformed at position {at + 1}: {problem}."
        ) from None


@cache
def _parser() -> Any:
    from lark import Lark  # Games without objectives need not wait for its import.

    return Lark(_GRAMMAR, start="iff", parser="lalr", lexer="basic")
