"""The structs in abidw's XML, and the ways in which they may grow."""

import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element


@dataclass(frozen=True)
class Field:
    name: str
    offset: int  # In bytes, as is the size.
    size: int
    type: Element  # Without typedefs and qualifiers.
    member: Element


def is_reserved(name: str) -> bool:
    return re.fullmatch(r"reserved\d*", name) is not None


def size_of(kind: Element) -> int:
    return int(kind.attrib["size-in-bits"]) // 8


class Layout:
    def __init__(self, corpus: Element) -> None:
        self._types = {each.attrib["id"]: each for each in corpus.iterfind(".//*[@id]")}

    def records(self) -> dict[str, Element]:
        """Tenon's structs and unions, but for the opaque ones."""
        return {
            each.attrib["name"]: each
            for each in self._types.values()
            if each.get("name", "").startswith("tenon_") and each.find("data-member") is not None
        }

    def fields(self, record: Element) -> Iterator[Field]:
        for member in record.findall("data-member"):
            declaration = kind = member[0]
            while "size-in-bits" not in kind.attrib:
                kind = self._types[(kind[0] if kind.tag == "enum-decl" else kind).attrib["type-id"]]
            offset = int(member.get("layout-offset-in-bits", 0)) // 8
            yield Field(declaration.attrib["name"], offset, size_of(kind), kind, member)

    def can_grow(self, record: Element) -> bool:
        return record.tag == "class-decl" and next(self.fields(record)).name == "size"


def without_growth(old: Element, new: Element) -> tuple[Element, Element]:
    """Copies of both corpora, which are equal if the structs of `new` only grew as they may.

    A suppression of abidiff's would not do: once a struct has grown, it hides its other changes.
    """
    old, new = copy.deepcopy(old), copy.deepcopy(new)
    before, after = Layout(old), Layout(new)

    def cut_back(was: Element, now: Element) -> None:
        known = {field.name: field for field in before.fields(was)}
        grows = before.can_grow(was)
        free = [field for field in known.values() if is_reserved(field.name)]
        for field in free:
            was.remove(field.member)
        for field in list(after.fields(now)):
            if field.name in known and not is_reserved(field.name):
                if field.type.get("is-anonymous") and known[field.name].type.get("is-anonymous"):
                    cut_back(known[field.name].type, field.type)
            elif (
                now.tag == "union-decl"
                or (grows and field.offset >= size_of(was))
                or any(0 <= field.offset - gap.offset <= gap.size - field.size for gap in free)
            ):
                now.remove(field.member)
        if grows and size_of(now) > size_of(was):
            now.set("size-in-bits", was.attrib["size-in-bits"])

    records = after.records()
    for name, record in before.records().items():
        if name in records:
            cut_back(record, records[name])
    return old, new
